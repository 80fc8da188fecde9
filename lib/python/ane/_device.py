# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""An engine, or the simulation of one."""

from __future__ import annotations

from ctypes import byref, c_int
from dataclasses import dataclass, fields
from typing import Any, overload

from . import _native
from ._loaded_model import LoadedModel
from ._model import Model
from ._native import Handle, Path, Resource, call, string, text, whole
from ._network import Network
from ._program import Generation, Program
from ._sharing import Buffer, Fence

_LAST_DESCRIPTOR = 2**31 - 1


@dataclass(frozen=True)
class DeviceInfo:
    #: Such as "M1 Max (T6001)".
    name: str
    #: The node, and the chip's number such as 0x6001. A simulated device has neither.
    path: str | None
    chip: int | None
    #: None for a simulated device that takes both.
    generation: Generation | None
    simulated: bool
    #: Whether clients are kept from each other's memory.
    isolation: bool
    #: Whether the engine restarts after a hang.
    recovery: bool
    #: Whether the engine needs firmware.
    firmware: bool


@dataclass(frozen=True)
class Limits:
    """Sizes are in bytes and times in seconds. A simulated device has 0 for those it lacks."""

    buffer_size: int
    pinned_size: int
    device_pinned_size: int
    buffers: int
    programs: int
    tasks: int
    chain_size: int
    syncs: int
    queued_jobs: int
    min_timeout: float
    max_timeout: float
    default_timeout: float


@dataclass(frozen=True)
class DeviceState:
    """The totals are those of all clients. `busy` is in seconds."""

    powered: bool
    wedged: bool
    firmware_running: bool
    jobs: int
    timeouts: int
    faults: int
    recoveries: int
    pinned_size: int
    busy: float


class Device(Resource):
    """One client of an engine. Get one from open() or simulate()."""

    def __init__(self, handle: Handle) -> None:
        if not isinstance(handle, Handle):
            raise TypeError("to open a device, call Device.open() or Device.simulate()")
        super().__init__(handle)
        facts, limits = _native.DeviceFacts(), _native.LimitFacts()
        call("device_facts", handle, byref(facts), byref(limits))
        self.info = DeviceInfo(
            text(facts.name), text(facts.path) or None, facts.chip or None,
            Generation(facts.generation) if facts.generation else None, bool(facts.simulated),
            bool(facts.isolation), bool(facts.recovery), bool(facts.firmware))
        self.limits = Limits(*(getattr(limits, field.name) for field in fields(Limits)))

    @classmethod
    def open(cls, engine: int | Path = 0) -> Device:
        """Open an engine by its number, which ANE_SIM overrides, or by its node."""
        if isinstance(engine, int):
            return cls(Handle("device_open", whole(engine, "the engine's number"), None))
        return cls(Handle("device_open", 0, string(engine)))

    @classmethod
    def simulate(cls, generation: Generation | None = None) -> Device:
        """A device that computes on the CPU. Given a generation, it takes only that one's."""
        return cls(Handle("device_simulate", 0 if generation is None else Generation(generation)))

    def state(self) -> DeviceState:
        facts = _native.StateFacts()
        call("device_state", self._handle, byref(facts))
        return DeviceState(bool(facts.powered), bool(facts.wedged), bool(facts.firmware_running),
                           facts.jobs, facts.timeouts, facts.faults, facts.recoveries,
                           facts.pinned_size, facts.busy)

    @overload
    def load(self, program: Model) -> LoadedModel:
        ...

    @overload
    def load(self, program: Program, *, constants: Buffer | None = None,
             offset: int = 0) -> Network:
        ...

    @overload
    def load(self, program: Path, *, constants: Buffer | None = None, offset: int = 0) -> Any:
        ...

    def load(self, program: Model | Program | Path, *, constants: Buffer | None = None,
             offset: int = 0) -> LoadedModel | Network:
        """Load a model or a program, or an .anem, .hwx or .anec file.

        To share a program's weights or change them between runs, give a buffer that holds them
        from `offset`, in the form of Program.read_constants().
        """
        if not isinstance(constants, Buffer) and (constants is not None or offset):
            raise TypeError("constants= takes a Buffer, and offset= is a place in it: fill one "
                            "from device.allocate() with program.read_constants()")
        if not isinstance(program, (Model, Program)):
            is_model = c_int()
            compiled = Handle("compiled_read", string(program), byref(is_model))
            program = Model(compiled) if is_model else Program(compiled)
        if isinstance(program, Model):
            if constants is not None:
                raise TypeError("constants= is for programs: a model keeps its own weights")
            return LoadedModel(Handle("model_load", self._handle, program._handle), program)
        handle = Handle("device_load", self._handle, program._handle,
                        constants and constants._handle, whole(offset, "offset"))
        return Network(handle, program, constants)

    def allocate(self, size: int) -> Buffer:
        """Zeroed memory."""
        return Buffer(Handle("device_allocate", self._handle, whole(size, "size")))

    def import_buffer(self, fd: int) -> Buffer:
        """The memory of a dma-buf. The descriptor stays the caller's."""
        return Buffer(Handle("device_import_buffer", self._handle,
                             whole(fd, "fd", _LAST_DESCRIPTOR)))

    def import_fence(self, fd: int) -> Fence:
        """The fence of a sync file. The descriptor stays the caller's."""
        return Fence(Handle("device_import_fence", self._handle, whole(fd, "fd", _LAST_DESCRIPTOR)))

    def __repr__(self) -> str:
        return f"<ane.Device {self.info.name}>"
