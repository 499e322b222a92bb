"""docs/settings.md lists every setting, with the meaning that stands beside its field."""

from typing import Literal

from pydantic import Field

from components.common.settings import Settings
from flows.cli import settings_table
from flows.cli.settings_table import Row, rows_of
from tasks.config.command import CommandConfig
from tasks.config.recipe import PHASES


class Wheel(Settings):
    spokes: int = 32  # How many spokes it has.


class Bicycle(Settings):
    # A meaning that is too long for the end of its line
    # stands above it.
    frame: Literal["steel", "wood"]
    colour: str | None = Field("  # red", min_length=1)  # None leaves it bare.
    gears: int = 3  # How many gears it has.
    front: Wheel = Wheel(spokes=28)
    spares: tuple[Wheel, ...] = ()


class Racer(Bicycle):
    gears: float = 11  # type: ignore[assignment]


def test_the_page_is_up_to_date():
    assert settings_table.PAGE.read_text("utf-8") == settings_table.page(), "run `make docs`"


def test_every_setting_has_a_meaning_that_fits_in_a_table():
    rows = settings_table.all_rows()
    assert [row.key for row in rows if not row.meaning.endswith(".") or "|" in row.meaning] == []


def test_no_command_or_phase_has_a_key_that_the_page_lacks():
    listed = {row.key.split(".")[0] for row in settings_table.all_rows()}
    for kind in [*CommandConfig.__subclasses__(), *PHASES.values()]:
        assert set(kind.model_fields) - listed <= {"batches", "recipe", "replay_of", "frozen"}


def test_a_row_has_the_type_the_default_and_the_nearest_comment():
    long = "A meaning that is too long for the end of its line stands above it."
    assert rows_of(Racer) == [
        Row("frame", "`steel`, `wood`", "required", long),
        Row("colour", "text, `null`", '`"  # red"`', "`null` leaves it bare."),
        Row("gears", "number", "`11`", "How many gears it has."),
        Row("front.spokes", "integer", "`28`", "How many spokes it has."),
        Row("spares", "list (mapping)", "`[]`", ""),
        Row("spares[].spokes", "integer", "`32`", "How many spokes it has."),
    ]
