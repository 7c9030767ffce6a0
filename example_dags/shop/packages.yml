packages:
  # The macros ship inside the Python package; the DAGs set this variable to their folder.
  - local: "{{ env_var('DBT_AUDIT_PACKAGE') }}"
