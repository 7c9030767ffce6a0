"""A result as text, Markdown or HTML. Reports read only a result's plain dictionary, so XComs render too."""
