"""A campaign as one HTML page that needs no other file, no network and no script."""

from anyorder.fuzz.html.page import FILE_NAME, with_page

__all__ = ["FILE_NAME", "with_page"]
