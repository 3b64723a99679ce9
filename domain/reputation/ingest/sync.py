"""The options, position and progress of `reputation sync`."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Protocol


class Registry(StrEnum):
    IDENTITY = "identity"
    REPUTATION = "reputation"
    VALIDATION = "validation"


# The official addresses. Not every chain has the validation registry.
MAIN_NETS = {
    Registry.IDENTITY: "0x8004a169fb4a3325136eb29fa0ceb6d2e539a432",
    Registry.REPUTATION: "0x8004baa17c55a88189ae136b182e5fda19de9b63",
    Registry.VALIDATION: "0x8004cc8439f36fd5f9f049d9ff86523df6daab58",
}
TEST_NETS = {
    Registry.IDENTITY: "0x8004a818bfb912233c491871b3d84c89a494bd9e",
    Registry.REPUTATION: "0x8004b663056a597dffe9eccc1965a193b7388713",
    Registry.VALIDATION: "0x8004cb1bf31daf7788923b405b754f57aceb4272",
}
# Sepolia, its Base, Arbitrum and Optimism layers, Amoy, Fuji and BNB's. Others are detected by their contracts.
TEST_CHAINS = frozenset({11155111, 84532, 421614, 11155420, 80002, 43113, 97})
# ERC-8004 was first drafted on this day, so no registry is older.
STANDARD_CREATED = datetime(2025, 8, 13, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class SyncPlan:
    identity: str | None = None
    reputation: str | None = None
    validation: tuple[str, ...] = ()
    from_block: int | None = None
    rescan: bool = False
    confirmations: int = 0
    follow: bool = False
    fetch_metadata: bool = False
    ipfs_gateway: str | None = None


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A block that sync has read up to. A different hash at its height means that the chain was reorganised."""

    block_number: int
    block_hash: str


@dataclass(frozen=True, slots=True)
class SyncPosition:
    next_blocks: dict[str, int]
    # Newest first.
    checkpoints: list[Checkpoint]


@dataclass(slots=True)
class SyncProgress:
    """Totals since the command started. They count only committed work."""

    chain_id: int = 0
    first_block: int | None = None
    next_block: int = 0
    last_block: int = 0
    stored: int = 0
    malformed: int = 0
    undone: int = 0
    profiles: int = 0

    @property
    def fraction_read(self) -> float:
        first = self.first_block or 0
        return 1.0 if self.next_block > self.last_block else (self.next_block - first) / (self.last_block + 1 - first)


class SyncListener(Protocol):
    def advanced(self, progress: SyncProgress) -> None: ...

    def notice(self, text: str) -> None: ...
