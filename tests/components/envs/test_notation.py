import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from components.common.errors import RollforgeError
from components.envs.sokoban.env import parse_reply
from components.envs.sokoban.generator import generate
from components.envs.sokoban.notation import parse_board, parse_boards, read_boards, render
from components.io.bad_records import BadRecord

OURS = "######\n#P_X_#\n#_√O_#\n######"
XSB = "######\n#@ $ #\n# *. #\n######"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.mark.parametrize("seed", range(20))
def test_a_board_survives_both_notations(seed):
    board = generate(random.Random(seed), 6 + seed % 3, 1 + seed % 2)
    xsb = render(board).translate(str.maketrans("_OX√PS", " .$*@+"))
    assert parse_board(render(board)) == parse_board(xsb) == board


def test_space_outside_the_walls_of_a_ragged_xsb_board_is_not_floor():
    board = parse_board("  ####\n###  #\n#@$ .#\n#  ###\n####")
    assert render(board) == "######\n###__#\n#PX_O#\n#__###\n######"


@pytest.mark.parametrize(
    "text",
    [
        f"{OURS}\n\n{XSB}\n",
        f"; 0\n{XSB}\n; 1\n{XSB}",
        f"My levels\n\nLevel #1\n{XSB}\nTitle: ## one ##\nAuthor: me\n\n\n2\n{OURS}\n\n",
        f"## Level 1\n{OURS}\n## Level 2\n{OURS}",
        f"# Boards for Monday\n{OURS}\n-----\n{OURS}",
        f"{OURS}\n\n{XSB}".replace("\n", "\r\n"),
        f"{OURS}\n\n{XSB}".replace("\n", "\r"),
        f"{OURS}\n\n{XSB}".replace("\n", " \t\n"),
        f"\n{OURS}\n\n{XSB}".replace("\n", "\n    "),
        f"{OURS}\n\n{XSB}".replace(" ", "-"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_files_as_people_save_them_give_the_same_boards(tmp_path, text, encoding):
    path = tmp_path / "boards.txt"
    path.write_bytes(text.encode(encoding))
    assert [render(board) for board in read_boards(path)] == [OURS, OURS]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "board: no board found"),
        ("; 1\n#####\n#P?O#\n#####", r"board:3: unknown symbol '\?' in column 3"),
        ("#####\n#pxo#\n#####", "board:2: unknown symbol 'p'"),
        ("#####\n#_XO#\n#####", "board:1: the board has 0 players"),
        (f"{OURS}\n{OURS}", "board:1: the board has 2 players"),
        (f"{OURS}\n\n#####\n#PXX#\n#####", "board:6: the board has 2 boxes and 0 targets"),
        ("####\n#P√#\n####", "board:1: the board is already solved"),
        ("#####\n#PXO_\n#####", "board:2: the outer wall has a gap in column 5"),
        ("#####\n#PXO#", "board:2: the outer wall has a gap"),
        ("######\n#PX#O#\n######", "board:2: the box or target in column 5 is walled off"),
        ("######\n#@$. #\n#    x\n######", "board:3: unknown symbol 'x'"),
        (f"{OURS}\n\n6#|#@-$.#|6#", "board:6: run-length boards are not read"),
        ("#" * 101, "board:1: the board is 1x101"),
    ],
)
def test_a_malformed_board_is_refused_with_its_line_and_cause(text, message):
    with pytest.raises(RollforgeError, match=message):
        parse_board(text)


def test_a_file_that_is_missing_or_not_text_is_refused(tmp_path):
    with pytest.raises(RollforgeError, match=r"none\.txt: cannot read"):
        read_boards(tmp_path / "none.txt")
    (tmp_path / "old.txt").write_bytes(OURS.encode("mac-roman"))
    with pytest.raises(RollforgeError, match=r"old\.txt:3: not UTF-8"):
        read_boards(tmp_path / "old.txt")


@seeded
@given(st.integers(0, len(OURS) - 1), st.sampled_from([*"#_ OXPS√@$.*+;:\n\tq", ""]))
def test_a_typo_in_one_board_never_drops_it_silently(at, symbol):
    try:
        boards = parse_boards(f"{OURS}\n\n{OURS[:at]}{symbol}{OURS[at + 1 :]}", "f")
    except RollforgeError as error:
        assert str(error).startswith("f:")
    else:
        bad = [str(board) for board in boards if isinstance(board, BadRecord)]
        assert bad[0].startswith("f:") if bad else len(boards) == 2


@seeded
@given(
    st.lists(
        st.sampled_from(["<think>", "</think>", "<answer>", "</answer>", "||", "up", " ", "x"])
    )
)
def test_any_reply_gives_known_moves_within_the_limit(parts):
    moves, valid = parse_reply("".join(parts), limit=2)
    assert moves in ([], ["Up"], ["Up", "Up"])
    assert moves or not valid
