"""The parameters of the phone bridge."""

from pydantic import Field

from reckoning_common.settings import Settings


class BridgeConfig(Settings):
    """Parameters of phone_bridge."""

    address: str = Field(
        "127.0.0.1",
        description="Where to listen; 0.0.0.0 is everywhere. Any but loopback needs the token.",
    )
    port: int = Field(8000, ge=0, le=65535, description="0: any that is free.")
    token_file: str = Field(
        "",
        description="Keeps the token across restarts; made if missing. Loopback then needs it too.",
    )
    max_phones: int = Field(64, ge=1, le=200, description="Phones served at once.")
    max_phones_per_address: int = Field(
        4, ge=1, description="Of those, from any one other machine. Raise it behind NAT."
    )
    max_body_size: int = Field(2**20, ge=1024, le=2**24, description="Bytes in a request.")
    max_request_rate: float = Field(60.0, ge=1, description="Requests a second from a phone.")
    max_sample_rate: float = Field(
        1000.0, ge=1, description="Messages a second from a phone, over all topics."
    )
