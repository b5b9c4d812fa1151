"""S3, and what speaks its protocol. Importing this is slow, so only a server that uses it does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from obstore import exceptions
from obstore.store import S3Store

from roost.config import Config
from roost.errors import InvalidConfig, StoreUnavailable
from roost.store.buckets import Missing


def connect(url: str, config: Config) -> S3Store:
    """A client for what lies beneath `url`, with the operator's endpoint and keys."""
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    options: Any = {"region": config.s3_region}
    if config.s3_endpoint:
        options["endpoint"] = config.s3_endpoint.rstrip("/")
    if config.s3_access_key and config.s3_secret_key:
        options["access_key_id"] = config.s3_access_key
        options["secret_access_key"] = config.s3_secret_key.get_secret_value()
    elif not config.s3_machine_role:  # the client would go looking for a metadata service
        raise InvalidConfig(
            f"the server has no keys for {url}",
            hint="set s3_access_key and s3_secret_key, or s3_machine_role to use the machine's own",
        )
    with translating(url):
        return S3Store(
            bucket,
            prefix=prefix.strip("/") or None,
            config=options,
            client_options={
                "allow_http": (config.s3_endpoint or "").startswith("http:"),
                "connect_timeout": timedelta(seconds=5),
                "timeout": timedelta(seconds=120),
            },
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=30)},
        )


@contextmanager
def translating(url: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, exceptions.NotFoundError) as error:
        if "NoSuchBucket" in str(error):
            raise StoreUnavailable(f"the bucket of {url} does not exist", hint="create it") from error
        raise Missing from error
    except (exceptions.BaseError, OSError) as error:
        cause = " ".join(str(error).partition("Debug source")[0].split())[:400]
        raise StoreUnavailable(
            f"cannot use {url}: {cause}", hint="check the service, and the s3_ settings"
        ) from error


class S3:
    def __init__(self, url: str, config: Config) -> None:
        self.url = url
        self._client = connect(url, config)

    def put(self, key: str, data: bytes | bytearray) -> None:
        with translating(self.url):  # in one request, since the parts of a broken upload would stay unseen
            self._client.put(key, memoryview(data), use_multipart=False)

    def get(self, key: str) -> bytes:
        with translating(self.url):
            return bytes(self._client.get(key).bytes())

    def ranges(self, key: str, spans: Sequence[range]) -> list[bytes]:
        starts, ends = [span.start for span in spans], [span.stop for span in spans]
        try:
            with translating(self.url):
                return [*map(bytes, self._client.get_ranges(key, starts=starts, ends=ends))]
        except StoreUnavailable:
            with translating(self.url):
                if self._client.head(key)["size"] >= max(ends):
                    raise
        whole = self.get(key)  # it was cut short, which is damage and no outage
        return [whole[span.start : span.stop] for span in spans]

    def sizes(self, prefix: str) -> dict[str, int]:
        with translating(self.url):
            return {
                each["path"]: each["size"]
                for batch in self._client.list(prefix, chunk_size=1000)
                for each in batch
            }

    def delete(self, key: str) -> None:
        try:
            with translating(self.url):
                self._client.delete(key)
        except Missing:
            pass
