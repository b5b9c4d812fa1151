import stat

import pytest

from roost import masking
from roost.access.vault import Vault
from roost.config import Config
from roost.db.sqlite import open_sqlite
from roost.errors import InvalidRequest
from roost.schema.settings import SecretRef

ENV = {"KEY": SecretRef(secret="key")}


@pytest.mark.anyio
async def test_after_a_restart_a_secret_opens_with_its_key_alone(tmp_path, monkeypatch):
    config, key = Config(data_dir=tmp_path), tmp_path / "secret-key"
    async with open_sqlite(config.data.database) as db:
        monkeypatch.setattr(masking, "_spellings", ())
        await (await Vault.open(db, config)).set("key", "first value")
        assert stat.S_IMODE(key.stat().st_mode) == 0o600

        moved = Config(data_dir=tmp_path, secret_key=key.read_text().strip())
        key.unlink()
        monkeypatch.setattr(masking, "_spellings", ())
        assert (await Vault.open(db, moved)).resolve(ENV) == {"KEY": "first value"}
        assert masking.mask("first value") == masking.MASK

        keyless = await Vault.open(db, config)
        with pytest.raises(InvalidRequest, match="secret key does not open"):
            keyless.resolve(ENV)
        await keyless.set("key", "second value")
        assert keyless.resolve(ENV) == {"KEY": "second value"}
