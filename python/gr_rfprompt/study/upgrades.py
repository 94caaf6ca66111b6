"""Going on with a sweep that another release began, whose bundled model or default recipe was not today's."""

from collections.abc import Sequence
from dataclasses import replace

from .plan import Run, may_use_backbone
from .store import DONE, Manifest, Store
from .sweep import BUNDLED_NOTE


def _changed_by_release(earlier: Manifest, now: Manifest) -> list[str]:
    """The keys of the identity that differ although the user asked for the same."""
    keys = []
    if earlier.notes.get("recipe") == now.notes.get("recipe"):  # it lists every change from the defaults
        keys += [key for key in now.identity if key.startswith("training.")]
    if all(manifest.notes.get("backbone", "").startswith(BUNDLED_NOTE) for manifest in (earlier, now)):
        keys.append("backbone")
    return [key for key in keys if earlier.identity.get(key, now.identity[key]) != now.identity[key]]


def join_sweep(store: Store, manifest: Manifest, runs: Sequence[Run]) -> list[Run]:
    """Claim `store`. Gives those of `runs` that are not done, and could not be compared with the ones that are."""
    if not store.has_sweep:
        store.claim(manifest)
        return []
    earlier = store.manifest()
    changed = _changed_by_release(earlier, manifest)
    if not changed or "backbone" not in earlier.identity:  # no run here has used what changed
        store.claim(manifest, may_differ=changed)
        return []
    identity = manifest.identity | {key: earlier.identity[key] for key in changed}
    store.claim(replace(manifest, identity=identity, notes=manifest.notes | {"backbone": earlier.notes["backbone"]}))
    done = {result.run for result in store.results() if result.status == DONE}
    return [run for run in runs if may_use_backbone(run.method) and run not in done]
