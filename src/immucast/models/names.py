"""The names that models and verdicts have in tables and in model.json."""

from typing import Literal

IEN = "ien"
ELASTIC_NET = "elastic_net"
BLEND = "blend"
SIGNATURE = "signature"
Verdict = Literal["better", "unclear", "confounded"]
