"""An exporter that an --import has given to stridefuzz.register_exporter."""

from typing import Any

import holes as hole
from stridefuzz import registry

if hole.inquiry:

    def why_unavailable() -> str:
        names = ", ".join(registry.EXPORTERS) or "none"
        return "" if hole.exporter_name in registry.EXPORTERS else f"--import has given {names}"


def exporter(exported: Any) -> Any:
    return registry.EXPORTERS[hole.exporter_name](exported)
