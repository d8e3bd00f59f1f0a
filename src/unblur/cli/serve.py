"""`unblur serve`: the page, on this computer only."""

import socket
import threading
import webbrowser
from typing import Annotated

import typer

from unblur.errors import InputError
from unblur.files.picture import MAX_PIXELS

app = typer.Typer(add_completion=False)


@app.command()
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    max_megapixels: Annotated[
        int, typer.Option(min=1, help="Refuse a larger picture.")
    ] = MAX_PIXELS // 10**6,
) -> None:
    """Deblur photos on a page in your browser. Nothing leaves this computer."""
    try:
        import uvicorn

        from unblur.web.app import create_app
        from unblur.web.scratch import swept_temporary_folder
    except ModuleNotFoundError as error:
        raise InputError(f"the page needs {error.name}: pip install 'unblur[web]'") from error

    page = create_app(device, max_megapixels * 10**6)
    server = uvicorn.Server(uvicorn.Config(page, log_level="warning", ws="none"))
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"port {port} is in use or not allowed; try another --port") from error
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    typer.echo(f"unblur is at {address} (Ctrl+C stops it)", err=True)
    if browser:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    with swept_temporary_folder():
        server.run([listener])
