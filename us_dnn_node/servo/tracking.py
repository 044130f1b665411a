"""Lasting identities for blobs, and their motion, in the robot's base frame."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.imaging.blobs import VESSEL_LENGTHWISE, Blob
from us_dnn_node.servo.evidence import Evidence
from us_dnn_node.servo.kinds import Kind
from us_dnn_node.servo.motion import Motion
from us_dnn_node.servo.recognition import PATTERN_SIZE, TISSUE_M_S, Memory, Sighting, alike

_CONFIRMING_FRAMES = 3  # Noise rarely marks one place in this many frames in a row.
_LOST_S = 0.15  # If a track is missing from the masks for longer, its motion is no longer known.
_BREAK_S = 0.2  # A longer gap between masks is a break, after which the tissue may be anywhere.
_SLOWEST_FRAME_S = 0.5  # But masks may come this far apart, if they always do.
_FORGET_S = 0.5  # A flicker that has not come back in this time is forgotten.
_FORGET_CONFIRMED_S = 3.0  # A target may be hidden for most of a breath.
_LEAST_GATE_M = 1.5e-3  # A blob continues a track within its radius, or within this if it is small.
_GATE_M = 3e-3  # Even a large target's centre is known better than this.
_WIDEST_GATE_M = 5e-3  # The gate widens while a track is unseen, but must not take in a neighbour.
_CUT_DOUBT = 3.0  # The centre of a blob that an edge cuts has this many times the usual error.
_UNMARKED_DOUBT = 5.0  # A doubtful region may be only a part of its target, so its centre is worse.
_UNMARKED_SIZE = 4.0  # For the same reason, its area may be this many times too small or too large.
_STEEPEST_SLOPE = 0.7  # A vessel that is seen lengthwise slopes by up to 35 degrees.
_LOYALTY_M = 2e-3  # Another target must be this much nearer the centre, or the choice flickers.
_ELSEWHERE_M = 45e-3  # A probe that is this far from a lost target has been moved to other work.


class Track:
    """A target, or a place that may turn out to be one, and its latest sighting."""

    def __init__(self, track_id: int, sighting: Sighting, pose: Pose, stamp_s: float) -> None:
        self.id, self.blob = track_id, sighting.blob
        """The id is 0 if the mask has never marked this place."""
        self.motion = Motion(sighting.point_m, stamp_s, _doubt(sighting.blob))
        self.memory = Memory(sighting)
        self.evidence, self._kind = Evidence(sighting.point_m, pose), Kind(pose)
        self.first_point_m, self.first_s = sighting.point_m, stamp_s
        self.streak = 0
        """Sightings in a row; 0 while it is out of sight."""
        self.confirmed = False
        """Whether it has ever been steady, or a person has chosen it."""
        self.is_lost = False
        """Whether it has been out of sight for too long to predict where it is."""

    @property
    def kind(self) -> str:
        """What all its frames show it to be, or nothing if the method gives only a mask."""
        return self._kind.name if self.blob.kind else ""

    @property
    def has_centre(self) -> bool:
        """Whether it has a lateral centre, as a vessel that runs along the image does not."""
        return not self.blob.spans_image and self.kind != VESSEL_LENGTHWISE

    @property
    def confidence(self) -> float:
        """The probability that it is a target. A method that gives only a mask is believed."""
        return self.evidence.confidence if self.blob.is_graded else 1.0

    @property
    def steady(self) -> bool:
        """Whether it is a target, and has been in view long enough to be more than a flicker."""
        is_target = self.confirmed or self.evidence.is_sure or not self.blob.is_graded
        return self.streak >= _CONFIRMING_FRAMES and bool(self.id) and is_target

    def see(self, sighting: Sighting, stamp_s: float, bandwidth_hz: float) -> None:
        """Take a further sighting."""
        if self.is_lost:
            self.motion = Motion(sighting.point_m, stamp_s, _doubt(sighting.blob))
        else:
            self.motion.see(sighting.point_m, stamp_s, bandwidth_hz, _doubt(sighting.blob))
        self.blob, self.is_lost = sighting.blob, False

    def weigh(self, sighting: Sighting, pose: Pose, stamp_s: float, *, is_following: bool) -> None:
        """Add what the method says of a sighting to the evidence, if it says anything."""
        blob, point_m = sighting
        if blob.is_graded:
            self.evidence.see(blob.confidence, point_m, pose)
            self._kind.see(blob, point_m, pose, stamp_s, is_following=is_following)

    def could_be(self, blob: Blob, distance_m: float, stamp_s: float) -> bool:
        """Return whether a blob at this distance from its predicted place may continue it."""
        if not blob.marked and self.confirmed and self.evidence.is_disbelieved:
            return False
        gate_m = self._gate_m(stamp_s)
        # Another stretch of such a vessel may show in each frame, so only its line counts.
        if blob.kind == self.kind == VESSEL_LENGTHWISE:
            aside_m, deeper_m = blob.x_m - self.blob.x_m, blob.z_m - self.blob.z_m
            return abs(deeper_m) <= gate_m + _STEEPEST_SLOPE * abs(aside_m)
        if distance_m > gate_m:
            return False
        if blob.marked and self.id:
            return alike(blob, self.blob)
        return alike(blob, self.blob, _UNMARKED_SIZE)

    def moved_to(self, doubtful: Blob) -> Blob:
        """Return its last outline at a doubtful region's place, as that has no outline to trust."""
        last = self.blob
        return replace(
            last,
            x_m=doubtful.x_m,
            z_m=doubtful.z_m,
            whole_x_m=None if last.whole_x_m is None else last.whole_x_m + doubtful.x_m - last.x_m,
            kind=doubtful.kind,
            confidence=doubtful.confidence,
            marked=False,
        )

    def _gate_m(self, stamp_s: float) -> float:
        """Return how far from its predicted place a blob may be to continue this track."""
        radius_m = min(max(self.blob.radius_m, _LEAST_GATE_M), _GATE_M)
        return min(radius_m + TISSUE_M_S * (stamp_s - self.motion.stamp_s), _WIDEST_GATE_M)


class Tracker:
    """Matches each mask's blobs to tracks, and selects one track.

    Until a selection is held, it goes to the steady track nearest the centre line. It is held from
    when a person chooses it or the probe follows it, through stops and while it is out of sight.
    """

    def __init__(self) -> None:
        self.selected: Track | None = None
        self.is_held = False
        self.is_chosen = False
        """Whether a person chose the selected track, and it has not been lost since."""
        self.is_following = False
        """Whether the servo is steering the probe after a target."""
        self._tracks: list[Track] = []
        self._ids = count(1)
        self._stamp_s, self._period_s = -math.inf, math.inf

    def restart(self) -> None:
        """Take the next mask to follow a break: every track must be recognised again."""
        for track in self._tracks:
            track.streak, track.is_lost = 0, True
        self.allow_for_blindness()

    def allow_for_blindness(self) -> None:
        """Note that the lost tracks could not have been seen, wherever they have gone."""
        for track in self._tracks:
            if track.is_lost:
                track.memory.allow_for_blindness()

    def select(self, track_id: int) -> str | None:
        """Select a track as a person asks, or return why not."""
        track = next((t for t in self._tracks if t.id == track_id and t.id and t.streak), None)
        if track is None:
            return f"target {track_id} is not in view; select one that is"
        self.selected, self.is_held, self.is_chosen = track, True, True
        track.confirmed = True
        return None

    def update(
        self, blobs: Sequence[Blob], pose: Pose, stamp_s: float, bandwidth_hz: float
    ) -> list[Track]:
        """Take one frame's blobs. Return a track for each marked one, and the doubted targets."""
        self._age(stamp_s)
        in_view = [_placed(blob, pose) for blob in sorted(blobs, key=lambda b: not b.marked)]
        matches = self._match(in_view, stamp_s)
        self._recognise(in_view, matches, stamp_s)
        seen = {}
        for index, sighting in enumerate(in_view):
            track = matches.get(index)
            if track is None or (sighting.blob.marked and not track.id):
                track = self._new_track(sighting, pose, stamp_s, track)
            else:
                if track.id and not sighting.blob.marked:
                    sighting = _placed(track.moved_to(sighting.blob), pose)
                track.see(sighting, stamp_s, bandwidth_hz)
            track.weigh(sighting, pose, stamp_s, is_following=self.is_following)
            seen[track] = sighting
        self._remember(seen)
        return [track for track in seen if track.blob.marked or track.confirmed]

    def fields(self, track: Track) -> dict[str, Any]:
        """Return the fields of a `Target` that take more than one frame to know."""
        return {
            "id": track.id,
            "selected": track is self.selected,
            "chosen": track is self.selected and self.is_chosen,
            "kind": track.kind,
            "confidence": track.confidence,
            "diameter_m": track.blob.diameter_m,
        }

    def select_nearest(self, pose: Pose) -> None:
        """Select the steady track nearest the centre line, unless a selection is held."""
        if self.selected and self.selected.is_lost:
            x_m, y_m, _ = pose.to_probe(self.selected.memory.last.point_m)
            self.is_held &= math.hypot(x_m, y_m) < _ELSEWHERE_M
        if not self.is_held:
            self.selected = min(
                (track for track in self._tracks if track.steady),
                key=lambda t: abs(t.blob.x_m) - (_LOYALTY_M if t is self.selected else 0),
                default=None,
            )

    def _age(self, stamp_s: float) -> None:
        """Lose the tracks that have been unseen for a while, and forget them after longer."""
        gap_s = stamp_s - self._stamp_s
        if not 0 <= gap_s <= min(max(_BREAK_S, 2 * self._period_s), _SLOWEST_FRAME_S):
            self.restart()
        self._stamp_s, self._period_s = stamp_s, gap_s if gap_s > 0 else self._period_s
        kept = []
        for track in self._tracks:
            if gap_s < 0:  # The clock was set back, so the track counts as unseen for a while.
                track.motion.stamp_s = stamp_s - _FORGET_S
                track.first_s = min(track.first_s, track.motion.stamp_s)
            unseen_s = stamp_s - track.motion.stamp_s
            track.is_lost |= not track.streak and unseen_s > _LOST_S
            is_held = self.is_held and track is self.selected
            if is_held or unseen_s <= (_FORGET_CONFIRMED_S if track.confirmed else _FORGET_S):
                kept.append(track)
        self._tracks = kept
        self.is_chosen &= self.selected is not None and not self.selected.is_lost

    def _new_track(
        self, sighting: Sighting, pose: Pose, stamp_s: float, unmarked: Track | None
    ) -> Track:
        """Begin a track. It takes over the evidence of an `unmarked` one in its place."""
        track = Track(next(self._ids) if sighting.blob.marked else 0, sighting, pose, stamp_s)
        if unmarked:
            track.evidence = unmarked.evidence
            self._tracks.remove(unmarked)
        for lost in self._lost():
            track.memory.inherit_doubt(lost.memory)
        self._tracks.append(track)
        return track

    def _remember(self, seen: dict[Track, Sighting]) -> None:
        """Count each track's streak, and let those in view note their lasting neighbours."""
        for track in self._tracks:
            track.streak = track.streak + 1 if track in seen else 0
            track.confirmed |= track.steady
            # A target that is out of sight may have left the plane, which says nothing against it.
            if not (track.streak or track.confirmed):
                track.evidence.miss()
        lasting = [sighting for track, sighting in seen.items() if track.confirmed][:PATTERN_SIZE]
        for track, sighting in seen.items():
            if track.id:
                track.memory.see(sighting, [other for other in lasting if other is not sighting])

    def _lost(self) -> list[Track]:
        """Return the few lost tracks that are worth looking for, the selected one first."""
        lost = [track for track in self._tracks if track.confirmed and track.is_lost]
        return sorted(lost, key=lambda track: track is not self.selected)[:PATTERN_SIZE]

    def _match(self, in_view: Sequence[Sighting], stamp_s: float) -> dict[int, Track]:
        """Pair blobs with the tracks that are not lost: marked ones first, then the closest."""
        pairs = []
        for track in self._tracks:
            if not track.is_lost:
                expected_m = track.motion.at(stamp_s)[0]
                for index, (blob, point_m) in enumerate(in_view):
                    distance_m = math.dist(point_m, expected_m)
                    if track.could_be(blob, distance_m, stamp_s):
                        pairs.append(((not track.id, not blob.marked, distance_m), index, track))
        matches: dict[int, Track] = {}
        for _, index, track in sorted(pairs, key=lambda pair: pair[0]):
            if index not in matches and track not in matches.values():
                matches[index] = track
        return matches

    def _recognise(
        self, in_view: Sequence[Sighting], matches: dict[int, Track], stamp_s: float
    ) -> None:
        """Give lost tracks the marked blobs that are surely theirs. Those come first in view."""
        in_view = [sighting for sighting in in_view[: 2 * PATTERN_SIZE] if sighting.blob.marked]
        for track in self._lost():
            first_seen_m: dict[int, Vector] = {}
            for index, sighting in enumerate(in_view):
                if index not in matches or not matches[index].id:
                    first_seen_m[index] = sighting.point_m
                # The selected target may already be back in view, under a new id.
                elif track is self.selected and matches[index].first_s > track.motion.stamp_s:
                    first_seen_m[index] = matches[index].first_point_m
            found = track.memory.find(in_view, first_seen_m, stamp_s - track.motion.stamp_s)
            if found is not None:
                if found in matches:
                    self._tracks.remove(matches[found])
                matches[found] = track


def _placed(blob: Blob, pose: Pose) -> Sighting:
    return Sighting(blob, pose.to_base(np.array([blob.centre_x_m, 0, blob.z_m])))


def _doubt(blob: Blob) -> float:
    """Return how many times the usual error a blob's centre has."""
    if not blob.marked:
        return _UNMARKED_DOUBT
    return 1.0 if blob.is_whole else _CUT_DOUBT
