"""Start Streamlit with safe settings, whatever its own configuration says."""

import gc
import socket
from importlib import import_module
from pathlib import Path

from streamlit import net_util, runtime
from streamlit.web import bootstrap

from sidecheck.dashboard import access
from sidecheck.dashboard.app import draw
from sidecheck.errors import SidecheckError

_SCRIPT = Path(__file__).parent / "script" / "sidecheck_dashboard.py"
_SETTINGS = {
    "browser.gatherUsageStats": False,
    "server.headless": True,
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "logger.hideWelcomeMessage": True,
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,
    "client.toolbarMode": "viewer",
    "client.showErrorDetails": "type",
    "client.showErrorLinks": False,
    "client.disableDataExport": True,  # Streamlit's own CSV export does not escape formulas
    "theme.light.primaryColor": "#0b5cc4",  # the default is red, which here means a failure
    "theme.dark.primaryColor": "#2f7de1",
    # must match the background of a grid's names in style.css
    "theme.dark.backgroundColor": "#171614",
}


def _check_free(address: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        socket.create_server((address, port), family=family).close()
    except OSError as error:
        raise SidecheckError(
            f"Cannot listen on {address}, port {port}: {error.strerror}. Try another --port."
        ) from None


def serve(
    project: Path, port: int = 8501, address: str = "127.0.0.1", proxy_authenticates: bool = False
) -> None:
    """Serve until interrupted. Under `streamlit run`, which is already serving, just draw the page."""
    project = Path(project).resolve()
    # Streamlit 1.69 asks outside hosts for this machine's addresses when it meets a foreign origin.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    if runtime.exists():
        return draw(project, proxy_authenticates)
    secrets = [str(project / ".streamlit" / "secrets.toml")]
    options = _SETTINGS | {"server.address": address, "server.port": port, "secrets.files": secrets}
    bootstrap.load_config_options(options)
    if not (access.is_loopback(address) or proxy_authenticates or access.has_login()):
        raise SidecheckError(f"Others could reach {address}. {access.ADVICE}")
    _check_free(address, port)
    # import now, so that the first chart does not wait for them
    for module in ("pandas", "pyarrow"):
        import_module(module)
    gc.freeze()
    # a page allocates about that many objects, and collecting earlier frees none
    gc.set_threshold(50_000)
    host = f"[{address}]" if ":" in address else address
    print(f"The dashboard is at http://{host}:{port}. Ctrl+C stops it.", flush=True)
    arguments = [str(project)]
    if proxy_authenticates:
        arguments.append("--proxy-authenticates")
    return bootstrap.run(str(_SCRIPT), False, arguments, options)
