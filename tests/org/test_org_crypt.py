"""Entries that org-crypt encrypts with gpg: the Org tools neither show nor expose their text."""

import json
import subprocess

import org_user
import pytest
from org_user import OrgUser, stamp, titles

from support import lisp_string

PACKAGES = ("org-roam",)
INIT = f"""{org_user.INIT}
(require 'org-crypt) (require 'org-roam)
(setq org-crypt-key "user@example.invalid" org-crypt-disable-auto-save t
      org-tags-exclude-from-inheritance '("crypt"))"""

NOTES = f"""\
* Before
* TODO Bank :crypt:
:PROPERTIES:
:KIND: savings
:END:
The walnut is under the pot. {stamp()}
** TODO Card of quince :medlar:
SCHEDULED: {stamp()}
:PROPERTIES:
:ID: damson
:PIN: sloe
:END:
See [[id:shop]].
* TODO Shopping :errand:
SCHEDULED: {stamp()}
:PROPERTIES:
:ID: shop
:END:
Buy milk.
"""
SECRETS = ["walnut", "quince", "medlar", "damson", "sloe"]
ENCRYPT_ON_SAVE = "(add-hook 'before-save-hook #'org-encrypt-entries nil t)"


def assert_clean(value):
    text = json.dumps(value)
    assert not [secret for secret in SECRETS if secret in text], text
    return value


@pytest.fixture(scope="module")
def key(shared_emacs):
    def run(*command):
        subprocess.run(command, env=shared_emacs.env, check=True, capture_output=True)

    run("gpg", "--batch", "--passphrase", "", "--quick-generate-key", "user@example.invalid")
    yield
    run("gpgconf", "--kill", "all")


@pytest.fixture
def encrypted(key, shared_emacs, shared_client):
    org = OrgUser(shared_emacs, shared_client)
    org.write(NOTES)
    org.write("* Home\n", "other.org")
    org.set(
        org_roam_directory=lisp_string(org.directory),
        org_roam_db_location=lisp_string(f"{org.directory}.db"),
    )
    org.visit("(org-encrypt-entries) (save-buffer)")
    yield org
    assert_clean([text.decode() for text in org.files().values()])


@pytest.fixture
def org(encrypted):
    encrypted.visit("(org-decrypt-entries)")
    return encrypted


def refusal(org, tool, **arguments):
    before = org.files(), org.visit("(buffer-substring-no-properties 1 (point-max))")
    text = org.client.error(f"org-{tool}", **arguments)
    assert (org.files(), org.visit("(buffer-substring-no-properties 1 (point-max))")) == before
    return text


def test_the_text_is_withheld_and_the_rest_is_readable(org):
    buffers = org.emacs.value("(length (seq-filter #'buffer-file-name (buffer-list)))")
    found = assert_clean(org.ok("search", include_body=True, files=[org.node()["file"]]))["results"]
    assert titles(found) == ["Before", "Bank", "Shopping"]
    assert (found[2]["body"], found[2]["line"]) == ("Buy milk.", 14)
    bank = assert_clean(org.get("Bank", include_children=True))
    assert (bank["properties"], bank["children"]) == ({"KIND": "savings"}, [])
    assert "REDACTED" in bank["body"]
    assert titles(assert_clean(org.ok("agenda"))["entries"]) == ["Shopping"]
    assert titles(org.ok("agenda", view="todo")["entries"]) == ["Bank", "Shopping"]
    assert [tag["name"] for tag in org.ok("list-tags")["tags"]] == ["crypt", "errand"]
    for method, params in [
        ("resources/read", {"uri": "emacs://agenda"}),
        ("prompts/get", {"name": "plan-my-day"}),
    ]:
        assert "Shopping" in str(assert_clean(org.client.request(method, params)["result"]))
    assert org.emacs.value("(length (seq-filter #'buffer-file-name (buffer-list)))") == buffers


def test_an_outline_that_a_decrypted_entry_shares_stays_readable(org):
    org.visit('(goto-char 1) (search-forward "shop]].") (insert "\\n** Notes\\n:ROOM: hall")')
    org.get("Bank")
    org.write(
        f"* House\n** Notes\nSCHEDULED: {stamp()}\n:PROPERTIES:\n:ROOM: hall\n:END:\n", "b.org"
    )
    node = org.ok("get-node", **org.node("House", "Notes", name="b.org"))
    assert (node["scheduled"], list(node["properties"])) == (stamp(), ["ROOM"])


def test_a_right_guess_gets_the_answer_of_a_wrong_one(org):
    def answers(text, title, tag, id, pin, line):
        calls = [
            ("agenda", {"view": "search", "match": text}),
            ("agenda", {"view": "tags", "match": tag}),
            ("search", {"match": f'PIN="{pin}"|ITEM={{{title[-4:]}}}|{tag}'}),
            ("get-node", {"id": id}),
            ("get-node", org.node(title)),
            ("update-node", org.node("Bank", title) | {"priority": "A"}),
            ("update-node", {"id": id, "file": org.node()["file"], "priority": "A"}),
            ("update-node", {"line": line, "file": org.node()["file"], "priority": "A"}),
            ("update-node", org.node("Bank") | {"body": f"The {text} is under the pot. {stamp()}"}),
            ("archive", org.node("Before") | {"target": f"::** TODO {title}"}),
        ]
        replies = "\n".join(org.client.call(f"org-{tool}", **args).text for tool, args in calls)
        return replies.replace(title, "T").replace(id, "I").replace(f"Line {line}", "L")

    right = answers("walnut", "Card of quince", "medlar", "damson", "sloe", 7)
    assert right == answers("peanut", "Card of prince", "poplar", "lemon", "shoe", 6)


def test_no_call_changes_or_moves_decrypted_text(org):
    org.visit(ENCRYPT_ON_SAVE)
    bank, home = org.node("Bank"), org.node("Home", name="other.org")
    for tool, arguments in [
        ("update-node", bank | {"tags": ["money"]}),
        ("update-node", bank | {"clear": ["tags"]}),
        ("update-node", bank | {"clear": ["body"]}),
        ("refile", {"source": bank, "target": org.node(name="other.org")}),
        ("refile", {"source": home, "target": bank}),
        ("archive", bank),
        ("capture", bank | {"title": "New"}),
    ]:
        assert "decrypted" in assert_clean(refusal(org, tool, **arguments, save=True))
    assert "No heading" in refusal(org, "archive", **org.node("Card of quince"), save=True)


def test_the_users_own_matcher_must_still_match(org):
    org.set(org_crypt_tag_matcher='"crypt-plain"')
    assert "encrypted" in refusal(org, "update-node", **org.node("Bank"), add_tags=["plain"])


def test_a_files_tag_stays_in_force_after_a_refusal(org):
    org.set(org_tags_exclude_from_inheritance="nil")
    org.write(":PROPERTIES:\n:ID: top\n:END:\n#+filetags: :crypt:\n* A\nwalnut\n", "all.org")
    org.visit(f"{ENCRYPT_ON_SAVE} (org-encrypt-entries) (org-decrypt-entries)", "all.org")
    assert "crypt" in org.client.error("org-update-node", id="top", clear=["tags"])
    org.visit("(save-buffer)", "all.org")
    assert "BEGIN PGP" in org.read("all.org")


def test_the_heading_changes_and_a_save_encrypts_or_is_refused(org):
    fields = {"title": "Safe", "add_tags": ["money"], "deadline": "today", "note": "Seen"}
    assert not assert_clean(org.update("Bank", **fields))["saved"]
    assert "in clear" in refusal(org, "update-node", **org.node("Before"), priority="A", save=True)
    org.visit(ENCRYPT_ON_SAVE)
    assert assert_clean(org.update("Before", priority="A", save=True))["saved"]
    assert "Seen" in org.read() and "BEGIN PGP" in org.read()


def test_a_blocker_and_the_clock_give_no_title_away(org):
    org.set(
        org_blocker_hook="'(org-block-todo-from-children-or-siblings-or-parent)",
        org_enforce_todo_dependencies="t",
        org_capture_templates="""'(("k" "K" entry (file "other.org") "* During %k")
                                   ("c" "C" entry (clock) "* %?"))""",
    )
    done = org.node("Bank") | {"todo_state": "DONE"}
    assert "blocked" in assert_clean(refusal(org, "update-node", **done))
    org.visit('(goto-char 1) (search-forward "quince") (org-clock-in)')
    for tool, arguments in [
        ("clock", {"action": "out"}),
        ("capture", {"template_key": "k"}),
        ("capture", {"template_key": "c", "content": "x"}),
    ]:
        assert "decrypted" in assert_clean(refusal(org, tool, **arguments))
    assert org.emacs.value("(and (org-clocking-p) t)")


def test_notes_that_roam_indexed_while_decrypted_are_left_out(org):
    org.visit(
        f"{ENCRYPT_ON_SAVE} (org-roam-db--close-all) (org-roam-db-sync) (org-decrypt-entries)"
    )
    assert org.emacs.value('(and (org-roam-node-from-id "damson") t)')
    for _ in ("decrypted", "encrypted again"):
        assert titles(assert_clean(org.ok("roam-search"))["results"]) == ["Shopping"]
        assert assert_clean(org.ok("roam-get-node", id="shop"))["backlinks"] == []
        assert "No note" in org.client.error("org-roam-get-node", id="damson")
        org.visit("(org-encrypt-entries)")


def test_an_encrypted_entry_is_neither_decrypted_nor_spoilt(encrypted):
    org, bank = encrypted, encrypted.node("Bank")
    assert "encrypted" in refusal(org, "update-node", **bank, tags=["money"])
    assert "encrypted" in refusal(org, "update-node", **bank, body="new", save=False)
    assert "decrypt" in refusal(org, "capture", **bank, title="New")
    org.visit("(org-overview)")
    org.ok("archive", **org.node("Before"))
    org.update("Bank", note="Seen", todo_state="DONE")
    org.ok("refile", source=bank, target=org.node(name="other.org"))
    text = org.visit("(org-decrypt-entries) (buffer-string)", "other.org")
    assert "walnut" in text and "Seen" in text
