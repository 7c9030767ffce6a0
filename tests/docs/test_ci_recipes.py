"""The manual's CI recipes keep one comment, on a local server that answers as GitHub and GitLab do."""

import json
import os
import re
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
import yaml

from tests.support import ROOT

pytestmark = pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="It needs curl and jq.")

*_, GITHUB, GITLAB = map(
    yaml.safe_load, re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/how-to/audit-a-change.md").read_text(), re.DOTALL)
)
RECIPES = {
    "github": (
        GITHUB["jobs"]["audit"]["steps"][-1]["run"],
        "/repos/o/r/issues/7/comments",
        "PATCH /repos/o/r/issues/comments/2",
    ),
    "gitlab": (
        GITLAB["change-audit"]["after_script"][0],
        "/projects/3/merge_requests/7/notes",
        "PUT /projects/3/merge_requests/7/notes/2",
    ),
}


@pytest.mark.parametrize(("script", "listing", "edit"), RECIPES.values(), ids=RECIPES)
def test_a_second_run_edits_the_first_runs_comment(script, listing, edit, tmp_path):
    comments, requests = [{"id": 1, "body": "Looks good.", "user": {"type": "User"}}], []

    class Api(BaseHTTPRequestHandler):
        def answer(self):
            requests.append(f"{self.command} {self.path.partition('?')[0]}")
            if self.command != "GET":
                sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                comments[1:] = [{"id": 2, "user": {"type": "Bot"}, **sent}]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(comments).encode())

    for method in ("GET", "POST", "PATCH", "PUT"):
        setattr(Api, f"do_{method}", Api.answer)
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}"
        variables = {"PATH": os.environ["PATH"], "GITHUB_API_URL": url, "GITHUB_REPOSITORY": "o/r", "NUMBER": "7"}
        variables |= {"CI_API_V4_URL": url, "CI_MERGE_REQUEST_PROJECT_ID": "3", "CI_MERGE_REQUEST_IID": "7"}
        try:
            for comment in ("", '### Change audit failed\n\n"$(quoted)" ❌'):
                (tmp_path / "comment.md").write_text(comment)
                subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=variables, check=True)
        finally:
            server.shutdown()
    assert requests == [f"GET {listing}", f"POST {listing}", f"GET {listing}", edit]
    assert comments[1]["body"] == comment
