"""The page of `edge-pad serve`. Flask and Waitress are imported only when it is served."""

from edge_pad._web.access import PASSWORD_VARIABLE, Access
from edge_pad._web.serving import PageServer
from edge_pad._web.site import Openers, Site
