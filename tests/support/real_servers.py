"""The same shop on servers that others wrote. Each command takes a port."""

import sys
from pathlib import Path

SERVERS = Path(__file__).parents[1] / "servers"
COMMANDS = {
    "apollo": ["node", SERVERS / "shop.mjs", "apollo"],
    "yoga": ["node", SERVERS / "shop.mjs", "yoga"],
    "strawberry": [sys.executable, SERVERS / "shop.py"],
}
