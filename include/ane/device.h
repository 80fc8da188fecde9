// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/loaded_model.h>
#include <ane/network.h>

#include <optional>

namespace ane
{

struct DeviceInfo {
	/// Such as "/dev/accel/accel0". Empty for a simulated device.
	std::string path;
	/// Such as 0x8103. 0 for a simulated device.
	uint32_t chip = 0;
	/// Absent for a simulated device that takes the programs of both families.
	std::optional<Generation> generation;
	bool simulated = false;
	/// The features of <drm/ane_accel.h>.
	bool submit = false;
	bool isolation = false;
	bool recovery = false;
	bool firmware = false;
};

/// Such as "M1 Max (T6001)" or "simulated M2 (H14)".
ANE_EXPORT std::string toString(const DeviceInfo &info);

/// See struct drm_ane_limits. "One file" there is one Device and its copies. A simulated device
/// has 0 for each limit that it does not enforce.
struct Limits {
	uint64_t bufferSize = 0;
	uint64_t pinnedSize = 0;
	uint64_t devicePinnedSize = 0;
	uint32_t buffers = 0;
	uint32_t programs = 0;
	uint32_t tasks = 0;
	uint32_t chainSize = 0;
	uint32_t syncs = 0;
	uint32_t queuedJobs = 0;
	std::chrono::milliseconds minTimeout{ 0 };
	std::chrono::milliseconds maxTimeout{ 0 };
	std::chrono::milliseconds defaultTimeout{ 0 };
};

/// See struct drm_ane_state. The totals are those of all clients.
struct DeviceState {
	bool powered = false;
	bool wedged = false;
	bool firmwareRunning = false;
	uint64_t jobs = 0;
	std::chrono::nanoseconds busy{ 0 };
	uint64_t timeouts = 0;
	uint64_t faults = 0;
	uint64_t recoveries = 0;
	uint64_t pinnedSize = 0;
};

/// The ioctl that a network's jobs go through.
enum class Interface {
	Run,
	/// That of earlier drivers, for testing it: M1 family only, and with no start(), no
	/// RunOptions and no offsets.
	Submit,
};

/// One client of an engine. Copies refer to the same client, and any thread may use it. Every
/// failure is an Error with the errno that <drm/ane_accel.h> documents.
///
/// In a child of fork() it is another client, with copies of the parent's networks and buffers.
/// Using what a child can't have is ECHILD: a buffer that was exported or imported, and the
/// result of a job that had not ended.
class Device
{
public:
	/// Opens an engine, counting from 0: ENODEV if there is none, EACCES without permission.
	/// If the environment sets ANE_SIM to 1, m1 or m2, gives a simulated device instead.
	ANE_EXPORT static Device open(unsigned index = 0);

	/// Opens this node, whatever the environment says.
	ANE_EXPORT static Device openNode(const std::string &path);

	/// A device that computes on the CPU, on any machine. Given a generation, it refuses the
	/// other's programs as a real one does.
	ANE_EXPORT static Device simulate(std::optional<Generation> generation = {});

	/// The engines' nodes, including those that the caller may not open.
	ANE_EXPORT static std::vector<std::string> nodes();

	ANE_EXPORT const DeviceInfo &info() const;
	ANE_EXPORT const Limits &limits() const;
	ANE_EXPORT DeviceState state() const;

	/// Zeroed memory.
	ANE_EXPORT Buffer allocate(uint64_t size) const;

	/// These two leave the descriptor to the caller.
	ANE_EXPORT Buffer importDmaBuf(int fd) const;
	ANE_EXPORT Fence importSyncFile(int fd) const;

	/// Reads the constants from the file straight into the device's memory, and makes a buffer
	/// for each tensor. A task that is certain to reach past its buffer is ERANGE. On the M1
	/// family, a program whose reach can't be told gets a file of its own, and the handles of
	/// its buffers are not those of fd().
	ANE_EXPORT Network load(const Program &program, Interface interface = Interface::Run) const;

	/// The same with constants that the caller keeps in a buffer, to share them or to change
	/// them between runs. @p offset is a multiple of 16, or on the M2 family of 16384.
	ANE_EXPORT Network load(const Program &program, const Buffer &constants,
				uint64_t offset = 0) const;

	/// Loads each of the model's programs once, and makes its tensors and its scratch. Weights
	/// that differ from those that were stored are ENOEXEC.
	ANE_EXPORT LoadedModel load(const Model &model) const;

	/// The DRM file, for ioctls of your own. -1 for a simulated device.
	ANE_EXPORT int fd() const;

private:
	friend struct Handles;
	class Impl;
	explicit Device(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

	std::shared_ptr<Impl> impl_;
};

/// The family of Device::open(), to compile for. None if there is no engine, or if ANE_SIM is 1.
ANE_EXPORT std::optional<Generation> defaultTarget();

} // namespace ane
