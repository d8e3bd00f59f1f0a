"""Running one method over a benchmark's cases, and taking up where an earlier run stopped."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

import unblur
from unblur.bench import own
from unblur.bench.cases import Case
from unblur.bench.metrics import score_kernel, score_picture
from unblur.bench.scoring import Record, read_colours
from unblur.bench.trial import RESTORER, TRUE_KERNEL, Trial, is_own
from unblur.bench.worker import MeteredProcess, Usage
from unblur.devices import resolve_device
from unblur.disk import WriteGuard, atomic, checksum, guarded, together
from unblur.errors import InputError
from unblur.files import read, read_kernel, write, write_kernel
from unblur.files.formats import FORMATS
from unblur.files.picture import Pixels
from unblur.progress import Progress

#: Parts of the package that cannot change a result, so editing them does not void saved ones.
FRONT_ENDS = ("batch", "cli", "report", "web")
#: The keywords that a user's own method may take. None of them holds the truth.
OFFERED = ("kernel_size", "steps", "gamma", "device", "seed")


@dataclass(frozen=True)
class TrialRun:
    """A trial, everything that decides its results, and the folder that is named after all that."""

    trial: Trial
    conditions: Record
    folder: Path

    @classmethod
    def under(cls, output: Path, trial: Trial) -> "TrialRun":
        device = resolve_device(trial.device)
        conditions = json.loads(json.dumps(asdict(trial), default=str)) | {
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
            "threads": torch.get_num_threads(),
            "torch": str(torch.__version__),
            "unblur": unblur.__version__,
            "source": _source_digest(),
        }
        if is_own(trial.method):
            conditions["own_source"] = _digest(list(map(checksum, own.source_files(trial.method))))
        name = trial.method.replace(":", ".")  # Windows allows no colon in a name
        return cls(trial, conditions, output / f"{name}-{_digest(conditions)[:8]}")

    def records(
        self, cases: Sequence[Case], progress: Callable[[Progress], object] | None = None
    ) -> Iterator[Record]:
        """Each case's record, computed unless it is saved. One that fails is not saved."""
        write_json(self.folder / "settings.json", self.conditions)
        with MeteredProcess() as worker:
            for batch in _batches(cases, self.trial.batch):
                try:
                    inputs = _digest([_fingerprint(case) for case in batch])
                    yield from self._saved(batch, inputs) or self._computed(
                        batch, inputs, worker, progress
                    )
                # One picture that breaks a method must not end a run of many hours.
                except Exception as error:
                    why = str(error) if isinstance(error, InputError) else repr(error)
                    for case in batch:
                        yield _heading(case, "failed", why)

    def _record_file(self, case: Case) -> Path:
        return self.folder / "records" / f"{case.name}.json"

    def _saved(self, batch: Sequence[Case], inputs: str) -> list[Record] | None:
        with suppress(OSError, ValueError, KeyError):
            saved = [json.loads(self._record_file(case).read_bytes()) for case in batch]
            files = [self.folder / name for record in saved for name in record["files"].values()]
            if all(r["inputs"] == inputs for r in saved) and all(map(Path.is_file, files)):
                return [
                    record | {"group": case.group, "reused": True}
                    for case, record in zip(batch, saved, strict=True)
                ]
        return None

    def _computed(
        self,
        batch: Sequence[Case],
        inputs: str,
        worker: MeteredProcess,
        progress: Callable[[Progress], object] | None,
    ) -> list[Record]:
        pictures = [(read_colours(case.blurry), read_colours(case.sharp)) for case in batch]
        truth = read_kernel(batch[0].kernel) if batch[0].kernel else None
        # Scoring the inputs first also refuses, before the work, a case that cannot be scored.
        starts = [
            score_picture(*pair, border=case.border).psnr
            for case, pair in zip(batch, pictures, strict=True)
        ]
        keywords = self._keywords(batch, inputs, truth)
        answers, usage = self._answers([pair[0] for pair in pictures], keywords, worker, progress)
        share = replace(
            usage, seconds=usage.seconds / len(batch), cpu_seconds=usage.cpu_seconds / len(batch)
        )
        records = []
        for case, pair, start, answer in zip(batch, pictures, starts, answers, strict=True):
            # A record must never outlive the files that it describes.
            self._record_file(case).unlink(missing_ok=True)
            with guarded(case_guard([case])), together():
                record = self._scored(case, *pair, answer) | asdict(share)
            if not (truth is None or answer.kernel is None or self.trial.method == TRUE_KERNEL):
                record |= asdict(score_kernel(answer.kernel, truth))
            record |= {"isnr": record["psnr"] - start, "kernel_size": keywords.get("kernel_size")}
            record |= {"batch": len(batch), "inputs": inputs, "reused": False}
            write_json(self._record_file(case), record)
            records.append(record)
        return records

    def _answers(
        self,
        blurry: list[Pixels],
        keywords: Record,
        worker: MeteredProcess,
        progress: Callable[[Progress], object] | None,
    ) -> tuple[list[own.Answer], Usage]:
        if is_own(self.trial.method):
            worker.call(own.warm_up, self.trial.method)
            offered = {name: keywords[name] for name in OFFERED}
            return worker.call(own.call, self.trial.method, blurry, **offered)
        results, usage = worker.call(unblur.deblur_together, blurry, progress=progress, **keywords)
        return list(map(own.Answer.of, results)), usage

    def _keywords(self, batch: Sequence[Case], inputs: str, truth: Pixels | None) -> Record:
        trial = self.trial
        common: Record = {"gamma": trial.gamma, "device": trial.device}
        common |= {"channel_axis": -1, "alpha": False}
        common["recording"] = [read(case.blurry).recording for case in batch]
        if trial.method == TRUE_KERNEL:
            if truth is None:
                raise InputError("The case lists no kernel.")
            return common | {"method": RESTORER, "kernel": truth}
        settings: Any = trial.settings
        if checkpoint := getattr(settings, "checkpoint", None):
            stem = f"{checkpoint.stem}-{self.folder.name}-{inputs[:8]}"
            settings = replace(settings, checkpoint=checkpoint.with_stem(stem))
        listed = max((case.kernel_size for case in batch if case.kernel_size), default=None)
        return common | {
            "method": trial.method,
            "kernel_size": listed if trial.kernel_size == "listed" else trial.kernel_size,
            "settings": settings,
            "steps": trial.steps,
            "seed": trial.seed,
        }

    def _scored(self, case: Case, blurry: Pixels, sharp: Pixels, answer: own.Answer) -> Record:
        """Score and save the method's picture, and what the restorer makes of its kernel."""
        score = score_picture(answer.image, sharp, border=case.border)
        files = {"image": f"images/{_lossless(case.name, answer.image)}"}
        write(self.folder / files["image"], [answer.image])
        record = _heading(case, answer.status, answer.message)
        record |= {"psnr": score.psnr, "ssim": score.ssim, "gamma": answer.gamma, "files": files}
        if answer.kernel is None:
            return record
        restored = answer.image
        if self.trial.method != TRUE_KERNEL:
            restored = unblur.deblur(
                blurry,
                method=RESTORER,
                kernel=answer.kernel,
                gamma=answer.gamma or self.trial.gamma,
                channel_axis=-1,
                device=self.trial.device,
                alpha=False,
                recording=read(case.blurry).recording,
            ).image
        star = score_picture(restored, sharp, border=case.border)
        files["restored"] = f"restored/{_lossless(case.name, restored)}"
        files["kernel"] = f"kernels/{case.name}.npy"
        write(self.folder / files["restored"], [restored])
        write_kernel(self.folder / files["kernel"], answer.kernel)
        return record | {"psnr_star": star.psnr, "ssim_star": star.ssim}


def case_guard(cases: Sequence[Case], overwrite: bool = True) -> WriteGuard:
    """Protects the files of these cases."""
    pictures = tuple(path for case in cases for path in (case.blurry, case.sharp))
    return WriteGuard(pictures, tuple(case.kernel for case in cases if case.kernel), overwrite)


def write_json(path: Path, value: object) -> None:
    """Save atomically."""
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def _heading(case: Case, status: str, message: str) -> Record:
    return {"case": case.name, "group": case.group, "status": status, "message": message}


def _batches(cases: Sequence[Case], size: int) -> Iterator[list[Case]]:
    """Runs of at most `size` cases that list the same kernel file."""
    sharing = defaultdict(list)
    for case in cases:
        sharing[case.kernel.resolve() if case.kernel else case.name].append(case)
    for members in sharing.values():
        for start in range(0, len(members), size):
            yield members[start : start + size]


def _lossless(name: str, image: Pixels) -> str:
    """The case's own name where its format keeps every value, and otherwise a longer one."""
    kind = FORMATS["png" if image.dtype.name in FORMATS["png"].dtypes else "tiff"]
    kept = name.lower().endswith(kind.suffixes + FORMATS["tiff"].suffixes)
    return name if kept else name + kind.suffixes[0]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _fingerprint(case: Case) -> list[object]:
    files = (case.blurry, case.sharp, case.kernel)
    return [case.kernel_size, case.border, *(checksum(file) for file in files if file)]


def _source_digest() -> str:
    package = Path(unblur.__file__).parent
    modules = sorted(package.rglob("*.py"))
    deciding = (m for m in modules if m.relative_to(package).parts[0] not in FRONT_ENDS)
    return _digest([checksum(module) for module in deciding])[:16]
