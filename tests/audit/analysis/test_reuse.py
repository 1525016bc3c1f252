"""A run that reuses earlier results gives the same facts as a fresh one, and works out only what an edit calls for."""

import functools
import os
import random
import threading

import msgspec
import pytest

from audit.analysis.driver import archive, helpers, records
from audit.analysis.driver.file_audit import Analyser
from audit.analysis.driver.job import Job
from audit.analysis.driver.results import Heap, Results
from audit.analysis.driver.runner import Runner
from audit.analysis.driver.shard import Shard
from audit.analysis.engine.calling import functions
from audit.analysis.program import modules
from audit.analysis.program.resolver import Project
from audit.analysis.tracing.programs import Tracer
from audit.errors import Cancelled
from audit.source.cache import Cache
from audit.source.installed import Installed
from audit.source.store import Store
from benchmarks.random_edits import Editor
from tests.audit.analysis import sample_project


class Audit:
    """In this process, where the work can be counted."""

    def __init__(self, folder):
        self.folder, self.runner = folder, Runner()
        self.functions, self.files = [], []

    def facts(self, *, cache=True, lasting=False, audited=None, progress=None, jobs=1):
        self.functions.clear()
        self.files.clear()
        settings = sample_project.settings(self.folder, audited)
        job = Job.of(settings, jobs, self.folder / ".cache" if cache else None, None, is_lasting=lasting)
        try:
            return self.runner.perform(job, progress)
        finally:
            self.runner.catch_up()

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new, 1))

    def work_after_edits(self):
        """The functions that were run, and the files that were audited."""
        facts = self.facts()
        work = set(self.functions), set(self.files)
        assert facts == self.facts(cache=False)
        return work


@pytest.fixture
def audit(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    folder = tmp_path / "project"
    sample_project.write(folder)
    audit = Audit(folder)
    execute, audit_file = functions._execute, Analyser.audit_file

    def counted(session, context, *given, **named):
        audit.functions.append(context.function.definition.name)
        return execute(session, context, *given, **named)

    monkeypatch.setattr(functions, "_execute", counted)
    monkeypatch.setattr(Analyser, "audit_file", lambda self, path: audit.files.append(path) or audit_file(self, path))
    return audit


def editor(folder, seed):
    return Editor(folder, sorted(folder.glob("*.py")), list(folder.rglob("activations.py")), seed)


@pytest.mark.exhaustive
@pytest.mark.parametrize(("seed", "lasting"), [(0, False), (1, False), (2, True), (3, True)])
def test_random_edits_give_the_bytes_of_a_fresh_run(audit, seed, lasting):
    edits, chance = editor(audit.folder, seed), random.Random(seed)
    done, seen = [], set()
    for _ in range(18):
        if chance.random() < 0.25:
            # A run on one file leaves the other files' results in doubt, for a later run to settle.
            done.append(edits.edit())
            audit.facts(lasting=lasting, audited=(chance.choice(sample_project.settings(audit.folder).audited),))
        done.append(edits.edit())
        encoded = msgspec.msgpack.encode(audit.facts(lasting=lasting))
        assert encoded == msgspec.msgpack.encode(audit.facts(cache=False)), done
        seen.add(encoded)
    assert len(seen) > 8


def test_a_comment_moves_the_findings_and_works_nothing_out(audit):
    before = audit.facts()
    audit.edit("helpers.py", "def longest(lengths):\n", "# The longest.\n\ndef longest(lengths):  # of them\n")
    audit.edit("layers.py", "x.isnan().any()", "x.isnan( ).any( )")
    assert audit.work_after_edits() == (set(), set())
    assert audit.facts() != before


def test_an_edit_that_changes_no_summary_stops_at_its_function(audit):
    audit.facts()
    audit.edit("backends.py", "return x * lengths", "return lengths * x")
    # A trace of a program or of a small root has no summaries, so it is made again.
    assert audit.work_after_edits() == ({"backends.py::Fast.attend"}, {"model_0.py", "runner.py"})


def test_a_new_site_is_reached_without_running_the_callers_again(audit):
    audit.facts()
    audit.edit("layers.py", "return x * self.scale", "x.tolist()\n        return x * self.scale")
    ran, _ = audit.work_after_edits()
    assert ran == {"layers.py::Norm.forward"}
    reaching = {
        owner.name for owner in audit.facts().owners if any("tolist" in each.site.api for each in owner.reaches)
    }
    assert reaching >= {"model_0.py::Model.forward", "model_1.py::Model.forward"}


def test_a_trace_is_kept_when_only_the_routes_of_its_file_change(audit, monkeypatch):
    audit.facts()
    audit.edit("layers.py", "return x * self.scale", "x.tolist()\n        return x * self.scale")
    traced, programs = [], Tracer.programs
    monkeypatch.setattr(Tracer, "programs", lambda *given: traced.append(given[1].path) or programs(*given))
    audit.files.clear()
    audit.facts()
    assert "model_0.py" in audit.files and "model_0.py" not in traced


def test_a_changed_result_is_passed_on_to_the_callers(audit):
    audit.facts()
    audit.edit("helpers.py", "return x.max()", "return 1")
    assert "helpers.py::longest" in audit.work_after_edits()[0]


def test_adding_or_removing_an_unrelated_file_redoes_no_other(audit):
    audit.facts()
    (audit.folder / "unrelated.py").rename(audit.folder / "renamed.py")
    assert audit.work_after_edits() == ({"renamed.py::add"}, {"renamed.py"})


def test_installing_another_package_redoes_nothing(audit):
    audit.facts()
    (audit.folder / sample_project.SITE_PACKAGES / "other.py").write_text("")
    assert audit.work_after_edits() == (set(), set())


def test_an_installed_file_that_keeps_its_size_and_time_is_read_again(audit):
    before = audit.facts()
    name = f"{sample_project.SITE_PACKAGES}/blocks/activations.py"
    status = (audit.folder / name).stat()
    audit.edit(name, ".item()", ".ceil()")
    os.utime(audit.folder / name, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert audit.work_after_edits()[0]
    assert audit.facts() != before


@pytest.mark.parametrize("files_done", [1, 4, 7])
def test_a_cancelled_run_leaves_results_that_the_next_can_trust(audit, files_done):
    audit.facts(lasting=True)
    audit.edit("helpers.py", "return x.max()", "return x.cpu()")
    audit.edit("flags.py", "DEBUG = False", "DEBUG = True")
    with pytest.raises(Cancelled):
        audit.facts(lasting=True, progress=lambda done, _: done == files_done and audit.runner.cancelled.set())
    audit.runner.cancelled.clear()
    assert audit.facts(lasting=True) == audit.facts(cache=False)


def test_the_cache_does_not_grow_with_the_number_of_edits(audit):
    sizes = []
    for number in range(40):
        (audit.folder / "flags.py").write_text(f"DEBUG = False\ndef count(name): return {list(range(number, 100))}\n")
        audit.edit("layers.py", f"class Norm{number or ''}(", f"class Norm{number + 1}(")
        audit.facts()
        sizes.append(sum(path.stat().st_size for path in (audit.folder / ".cache").iterdir()))
    assert max(sizes[20:]) < 1.15 * max(sizes[:20])


def test_every_answer_can_be_stored(audit, monkeypatch):
    """One that can't is worked out again after every edit, which costs time and shows nowhere else."""
    monkeypatch.setattr(archive, "_UNWRITABLE", ())
    assert not audit.facts().problems


def test_no_table_of_a_module_hides_that_it_was_read():
    for cls in (modules.Module, modules.ClassDefinition, modules.Definition):
        assert not [name for name, member in vars(cls).items() if isinstance(member, functools.cached_property)]


@pytest.mark.parametrize(
    "name", ["os:system", "builtins:eval", "audit.source.cache:Cache", "audit.analysis.state.session:re"]
)
def test_a_record_names_nothing_outside_the_analysis(name):
    table = [b"", *map(msgspec.msgpack.encode, ["named", name, [1, 2]])]
    with pytest.raises(records.Unusable):
        records.Records(Heap(table), []).build(3)


@pytest.mark.parametrize(("jobs", "cache"), [(2, True), (6, True), (2, False)])
def test_helpers_give_what_one_process_does_and_leave_results_that_can_be_edited(audit, monkeypatch, jobs, cache):
    monkeypatch.setattr(helpers, "BYTES_PER_HELPER", 500)
    facts = audit.facts(cache=cache, jobs=jobs)
    # The kernel's file was not expected to have an owner, and was handed back.
    assert set(audit.files) == {"runner.py", "model_0.py", "model_1.py", "kernels.py"}
    assert facts == audit.facts(cache=False)
    edits = editor(audit.folder, jobs)
    for _ in range(8 if cache else 0):
        edits.edit()
        assert audit.facts() == audit.facts(cache=False)


def test_what_helpers_did_before_a_cancellation_is_kept(audit, monkeypatch):
    monkeypatch.setattr(helpers, "BYTES_PER_HELPER", 1000)

    def cancel_once_a_file_is_handed_back(*_):
        if "kernels.py" in audit.files:
            raise Cancelled

    with pytest.raises(Cancelled):
        audit.facts(lasting=True, jobs=2, progress=cancel_once_a_file_is_handed_back)
    facts = audit.facts(lasting=True)
    assert not {"backends.py", "flags.py"} & set(audit.files)
    assert facts == audit.facts(cache=False)


def inputs_read(folder, files):
    """By each file, when they are audited in this order."""
    settings = sample_project.settings(folder)
    store = Store(folder, settings.importable, Cache(None), {}, Installed(settings.package_folders, Cache(None)))
    shard = Shard(settings, Project(str(folder), store, threading.Event()), store, Results(), keep=False)
    for path in files:
        shard.bring_up_to_date(path)
    known = shard.results.inputs
    return {path: {known[each][0] for each in shard.results.read_by([shard.unit(path)]) if each < 0} for path in files}


def test_what_a_file_read_does_not_depend_on_the_files_before_it(audit):
    """It would if a cache outside the memo hid a read from all but its first user."""
    files = sample_project.settings(audit.folder).audited
    assert inputs_read(audit.folder, files) == inputs_read(audit.folder, files[::-1])
