"""Serve the page on loopback, and leave no photo behind."""

import os
import signal
import tempfile
from pathlib import Path

from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response

from dranmodel.errors import DranError

UPLOAD_MEGABYTES = 50
# The browser itself then refuses any other site, whatever Gradio's scripts ask for.
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'"


async def _own_site_only(request: Request, respond: RequestResponseEndpoint) -> Response:
    response = await respond(request)
    response.headers["Content-Security-Policy"] = _POLICY
    return response


def serve(models: Path, parser: Path | None, parser_labels: str | None, port: int) -> None:
    for name in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="dran-ui-") as folder:
        os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_TEMP_DIR=folder, HF_HUB_OFFLINE="1")
        from dranmodel.ui.page import page  # Gradio reads those when it is imported.
        from dranmodel.ui.studio import Studio

        blocks = page(Studio(models, parser, parser_labels, Path(folder)))
        # Or a web site could reach it under a name of its own that points here.
        hosts = Middleware(TrustedHostMiddleware, ["127.0.0.1", "localhost"])
        try:
            blocks.launch(
                server_name="127.0.0.1",
                server_port=port,
                share=False,
                ssr_mode=False,
                mcp_server=False,
                run_history=False,
                enable_monitoring=False,
                footer_links=[],
                max_file_size=f"{UPLOAD_MEGABYTES}mb",
                app_kwargs={"middleware": [hosts, Middleware(BaseHTTPMiddleware, _own_site_only)]},
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError as error:
            raise DranError(f"port {port} is in use; choose another with --port") from error
        print(f"The page is at http://127.0.0.1:{port}; Ctrl-C stops it, and deletes its photos.", flush=True)
        blocks.block_thread()
