"""Who may see the dashboard."""

from collections.abc import Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

import streamlit as st

ADVICE = (
    "Set up Streamlit's OIDC login under [auth] in the project's .streamlit/secrets.toml. If a "
    "proxy in front checks every visitor, say so with: sidecheck dashboard --proxy-authenticates"
)
# A login returns to the front page. links.js then goes on to the page that was asked for.
_REMEMBER = "<script>sessionStorage.sidecheckWanted = location.search</script>"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_local(address: str | None, headers: Mapping[str, str]) -> bool:
    """Whether a request is really local.

    A proxy, a tunnel or DNS rebinding reaches loopback too, but shows in the headers.
    """
    relayed = any(name in headers for name in ("Forwarded", "X-Forwarded-For", "X-Real-Ip"))
    host = urlsplit(f"//{headers.get('Host', 'localhost')}").hostname
    return is_loopback(address) and is_loopback(host) and not relayed


def has_login() -> bool:
    return st.secrets.load_if_toml_exists() and "auth" in st.secrets


def visitor() -> str | None:
    """The visitor's name, from their login or a proxy's header. It is never the server's own account."""
    names = [st.user.get(claim) for claim in ("email", "preferred_username", "name", "sub")]
    names += map(st.context.headers.get, ("X-Forwarded-Email", "X-Forwarded-User"))
    return next((str(name) for name in names if name), None)


def admit(proxy_authenticates: bool) -> bool:
    """Whether the visitor may see the dashboard. If not, this draws a login button or advice."""
    if st.user.get("is_logged_in"):
        return True
    if has_login():
        st.title("Sidecheck", anchor=False)
        st.html(_REMEMBER, unsafe_allow_javascript=True)
        providers = [
            k for k, v in st.secrets["auth"].items() if hasattr(v, "get") and "client_id" in v
        ]
        for provider in providers or [None]:
            label = f"Log in with {provider}" if provider else "Log in"
            st.button(label, on_click=st.login, args=(provider,), type="primary")
        return False
    if proxy_authenticates or is_local(st.get_option("server.address"), st.context.headers):
        return True
    st.text(f"Others could reach this dashboard, so it shows nothing without a login.\n\n{ADVICE}")
    return False
