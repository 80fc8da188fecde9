/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
#ifndef _UAPI_ANE_ACCEL_H_
#define _UAPI_ANE_ACCEL_H_

#ifdef __KERNEL__
#include <drm/drm.h>
#else
#include "drm.h"
#endif

#if defined(__cplusplus)
extern "C" {
#endif

/**
 * DOC: Rules
 *
 * The node is ``/dev/accel/accelN``. DRM_IOCTL_VERSION gives the name ``ane``
 * and major version 1. The interface only grows:
 *
 * - A struct gains fields at its end, and zero in a new field means what the
 *   call did before. A shorter struct is read as if it ended in zeros. Bytes
 *   beyond the struct that the driver knows are ignored, as in all of DRM, so
 *   each new field comes with a flag or with a bit in
 *   &drm_ane_device_info.features.
 * - Padding and unknown flags must be zero, or the call fails with EINVAL.
 * - An array carries the size of its elements. Bytes beyond the element that
 *   the driver knows must be zero, or the call fails with E2BIG.
 * - A query carries the size of its answer.
 *
 * Any call can also fail with EFAULT (a bad pointer), ENOMEM, EIO (the engine's
 * power did not come on) or ENODEV (the device was unbound). Core DRM calls work
 * as on a render node: GEM_CLOSE, PRIME and syncobjs do, and those that belong to
 * a display's master, and global GEM names, fail with EACCES.
 */

/**
 * DOC: Tiles
 *
 * A program is a chain of tasks. A task holds no addresses, only offsets from
 * one of %ANE_TILE_COUNT base registers, called tiles, which each job fills.
 * Tile 0 is the chain, of which the engine only sees a private, checked copy.
 * Tile 1 is the constants. The others hold scratch space, inputs and outputs.
 */

/**
 * DOC: Job errors
 *
 * A job that was accepted ends with one of these, or with success. A blocking
 * call returns the error, and the job's fence carries it.
 *
 * ETIMEDOUT
 *     The job missed its deadline. Later jobs are not affected.
 * EIO
 *     The job touched an address that its client has not mapped, or wrote to a
 *     read-only one, or the firmware misbehaved. Later jobs are not affected.
 * ECANCELED
 *     The job did not run: the engine is wedged, one of the job's inputs is
 *     spoilt, or one of its binary in-syncobjs carried an error.
 * ENODEV
 *     The job did not run: the device was unbound.
 * ESRCH
 *     The job did not run: a signal killed its process. Closing a file, or
 *     exiting, cancels nothing.
 */

/**
 * DOC: Spoilt bytes
 *
 * A job that ends with an error spoils its outputs, before its fence signals.
 * The buffer remembers which bytes and which error, for every file and process
 * that shares it, until a job writes them with success or someone says that the
 * CPU has (%DRM_IOCTL_ANE_BO_SET_ERROR). A reader learns of it in three ways:
 *
 * - %DRM_IOCTL_ANE_BO_GET_ERROR.
 * - A job is cancelled, which spoils its own outputs, if an input is spoilt while
 *   it waits; with %DRM_ANE_RUN_CHECK_INPUTS, also if it was so before.
 * - For a buffer that this driver exported, DMA_BUF_IOCTL_SYNC fails with EIO
 *   when it starts an access that only reads. Ending an access that only writes
 *   makes the whole buffer good. Such an access is to all of the buffer: once
 *   another device has mapped it, nobody may write to any part while one starts.
 *
 * A buffer tells 1,024 spoilt ranges apart. Beyond that the nearest two are
 * joined, with the bytes between them.
 */

#define ANE_TILE_COUNT			0x20
#define ANE_FIFO_NID			0x40
#define ANE_CMD_GRAN			0x10

#define DRM_ANE_BO_INIT			0x01
#define DRM_ANE_BO_FREE			0x02
#define DRM_ANE_SUBMIT			0x03
/* Other drivers named "ane" use 0x00 and the numbers from 0x04 up. */
#define DRM_ANE_QUERY			0x20
#define DRM_ANE_PROGRAM_CREATE		0x21
#define DRM_ANE_PROGRAM_DESTROY		0x22
#define DRM_ANE_RUN			0x23
#define DRM_ANE_BO_GET_ERROR		0x24
#define DRM_ANE_BO_SET_ERROR		0x25

/**
 * struct drm_ane_bo_init - Create a buffer
 * @handle: Returns the GEM handle.
 * @pad: Must be zero.
 * @size: Size in bytes. The buffer's is this, rounded up to a page.
 * @offset: Returns the offset to give to mmap().
 *
 * The buffer starts zeroed, is pinned while the handle or a job holds it, and
 * needs no cache maintenance. A mapping outlives the handle and the file.
 *
 * Errors: EINVAL for a size of 0; E2BIG above &drm_ane_limits.buffer_size;
 * ENOSPC when the file would pass &drm_ane_limits.pinned_size or
 * &drm_ane_limits.buffers, or has no such gap left in its address space; ENOMEM
 * when the caller's cgroup or &drm_ane_limits.device_pinned_size has no room.
 */
struct drm_ane_bo_init {
	__u32 handle;
	__u32 pad;
	__u64 size;
	__u64 offset;
};

/**
 * struct drm_ane_bo_free - Drop a buffer's handle
 * @handle: The GEM handle.
 * @pad: Ignored, because an old library leaves it uninitialised.
 *
 * Jobs and programs that use the buffer keep it until they end.
 *
 * Errors: EINVAL for an unknown handle.
 */
struct drm_ane_bo_free {
	__u32 handle;
	__u32 pad;
};

/**
 * struct drm_ane_submit - Check a chain, run it and wait (M1 family only)
 * @tsk_size: Bytes of tasks at the start of ``handles[0]``. Must be less than
 *            that buffer's size.
 * @td_count: Number of tasks to run.
 * @td_size: Bytes in the first task: a multiple of 4 from 0x28 to 0x800.
 * @handles: The buffer for each tile, or 0. ``handles[0]`` holds the tasks and
 *           then the constants. ``handles[1]`` must be 0: tile 1 is
 *           ``handles[0]`` plus @tsk_size rounded up to %ANE_CMD_GRAN.
 * @btsp_handle: A buffer that starts with the first task. May be ``handles[0]``.
 * @pad: Must be zero.
 *
 * This is the interface of earlier drivers, byte for byte. Only a fatal signal
 * ends the wait, so the call never fails with EINTR. The outputs are visible
 * when it returns. Every buffer counts as both read and written. The two that
 * hold tasks can't be another device's.
 *
 * Errors: EINVAL for a zero or out-of-range field, an unknown handle, a chain
 * that fails the check, or a tile that a task enables and @handles leaves out;
 * EACCES when a task writes to a read-only buffer; E2BIG above
 * &drm_ane_limits.chain_size; ENOSPC if the file has no room for the chain's
 * copy; EOPNOTSUPP on the M2 family; any job error.
 */
struct drm_ane_submit {
	__u64 tsk_size;
	__u32 td_count;
	__u32 td_size;
	__u32 handles[ANE_TILE_COUNT];
	__u32 btsp_handle;
	__u32 pad;
};

/**
 * struct drm_ane_array - An array in the caller's memory
 * @pointer: Address of the first element. Ignored if @count is 0.
 * @count: Number of elements.
 * @stride: Size of an element, at least that of its first version. Ignored if
 *          @count is 0.
 */
struct drm_ane_array {
	__u64 pointer;
	__u32 count;
	__u32 stride;
};

/**
 * enum drm_ane_query_type - What %DRM_IOCTL_ANE_QUERY can tell
 * @DRM_ANE_QUERY_DEVICE: A &struct drm_ane_device_info.
 * @DRM_ANE_QUERY_LIMITS: A &struct drm_ane_limits.
 * @DRM_ANE_QUERY_STATE: A &struct drm_ane_state.
 */
enum drm_ane_query_type {
	DRM_ANE_QUERY_DEVICE = 0,
	DRM_ANE_QUERY_LIMITS = 1,
	DRM_ANE_QUERY_STATE = 2,
};

/**
 * struct drm_ane_query - Ask about the device
 * @type: An &enum drm_ane_query_type.
 * @size: Room at @pointer. Returns the size of the driver's whole answer.
 * @pointer: Where the answer goes. It is cut short or zero-filled to the room
 *           given. With a @size of 0, only the size is returned.
 *
 * A query never powers the engine on.
 *
 * Errors: EINVAL for an unknown type; E2BIG for room above 4096 bytes.
 */
struct drm_ane_query {
	__u32 type;
	__u32 size;
	__u64 pointer;
};

/**
 * enum drm_ane_feature - Bits of &drm_ane_device_info.features
 * @DRM_ANE_FEATURE_SUBMIT: %DRM_IOCTL_ANE_SUBMIT works.
 * @DRM_ANE_FEATURE_ISOLATION: A task can't reach another file's memory, or what
 *                             another user's job left in the engine. On the M1
 *                             family each file has an address space of its own.
 *                             On the M2 family each task is bounded by its tiles.
 * @DRM_ANE_FEATURE_RECOVERY: The driver restarts the engine after a hang.
 *                            Without this, a job that never ends wedges it until
 *                            reboot, and first use blocks system sleep until
 *                            reboot.
 * @DRM_ANE_FEATURE_FIRMWARE: The engine needs firmware, which the first program
 *                            boots.
 * @DRM_ANE_FEATURE_BO_ERRORS: Buffers remember spoilt bytes, and
 *                             %DRM_ANE_RUN_CHECK_INPUTS is known.
 */
enum drm_ane_feature {
	DRM_ANE_FEATURE_SUBMIT = 1 << 0,
	DRM_ANE_FEATURE_ISOLATION = 1 << 1,
	DRM_ANE_FEATURE_RECOVERY = 1 << 2,
	DRM_ANE_FEATURE_FIRMWARE = 1 << 3,
	DRM_ANE_FEATURE_BO_ERRORS = 1 << 4,
};

/**
 * struct drm_ane_device_info - What the device is
 * @chip: The SoC's number, such as 0x8103 or 0x6021.
 * @generation: 13 for the M1 family, 14 for the M2 family.
 * @features: A mask of &enum drm_ane_feature.
 */
struct drm_ane_device_info {
	__u32 chip;
	__u32 generation;
	__u64 features;
};

/**
 * struct drm_ane_limits - What the driver accepts
 * @buffer_size: Bytes in one buffer.
 * @pinned_size: Bytes of buffers and task chains that one file can hold.
 * @device_pinned_size: The same for all files together.
 * @buffers: Buffers and task chains that one file can hold.
 * @programs: Programs that one file can hold.
 * @tasks: Tasks in one chain.
 * @chain_size: Bytes in one chain.
 * @syncs: Syncobjs into one job, and out of it.
 * @queued_jobs: Unfinished jobs of one file.
 * @timeout_min_ms: A shorter deadline is raised to this.
 * @timeout_max_ms: A longer deadline is refused.
 * @timeout_default_ms: The deadline of a job that names none.
 * @pad: Zero.
 */
struct drm_ane_limits {
	__u64 buffer_size;
	__u64 pinned_size;
	__u64 device_pinned_size;
	__u32 buffers;
	__u32 programs;
	__u32 tasks;
	__u32 chain_size;
	__u32 syncs;
	__u32 queued_jobs;
	__u32 timeout_min_ms;
	__u32 timeout_max_ms;
	__u32 timeout_default_ms;
	__u32 pad;
};

/**
 * enum drm_ane_state_flag - Bits of &drm_ane_state.flags
 * @DRM_ANE_STATE_POWERED: The driver holds the engine's power on.
 * @DRM_ANE_STATE_WEDGED: Recovery failed, and jobs fail with ECANCELED. If a
 *                        firmware that can't be restarted is only overdue, they
 *                        first wait up to 10 s for it, and its answer clears this.
 * @DRM_ANE_STATE_FIRMWARE: The firmware is running.
 */
enum drm_ane_state_flag {
	DRM_ANE_STATE_POWERED = 1 << 0,
	DRM_ANE_STATE_WEDGED = 1 << 1,
	DRM_ANE_STATE_FIRMWARE = 1 << 2,
};

/**
 * struct drm_ane_state - What the device is doing, and totals since it was bound
 * @flags: A mask of &enum drm_ane_state_flag.
 * @jobs: Jobs that ran, with any result.
 * @busy_ns: Time from their starts until their ends were seen.
 * @timeouts: Jobs that ended with ETIMEDOUT.
 * @faults: Jobs that ended with EIO.
 * @recoveries: Times that the engine was brought back.
 * @pinned_size: Bytes that all files hold.
 */
struct drm_ane_state {
	__u64 flags;
	__u64 jobs;
	__u64 busy_ns;
	__u64 timeouts;
	__u64 faults;
	__u64 recoveries;
	__u64 pinned_size;
};

/**
 * enum drm_ane_tile_role - What a program keeps in a tile
 * @DRM_ANE_TILE_INPUT: An input.
 * @DRM_ANE_TILE_OUTPUT: An output.
 * @DRM_ANE_TILE_SCRATCH: Intermediate results.
 */
enum drm_ane_tile_role {
	DRM_ANE_TILE_INPUT = 0,
	DRM_ANE_TILE_OUTPUT = 1,
	DRM_ANE_TILE_SCRATCH = 2,
};

/**
 * struct drm_ane_tile - A tile that every job of a program must bind
 * @index: From 2 to %ANE_TILE_COUNT - 1.
 * @role: An &enum drm_ane_tile_role.
 * @size: The fewest bytes that a job may bind: not 0, and at most
 *        &drm_ane_limits.buffer_size.
 */
struct drm_ane_tile {
	__u32 index;
	__u32 role;
	__u64 size;
};

/**
 * struct drm_ane_program_create - Copy and check a chain of tasks, once
 * @tasks: Address of the tasks, as in the ``__text`` section of a ``.hwx`` file.
 * @tasks_size: Their size in bytes.
 * @task_count: Their number.
 * @first_task_size: M1 family: bytes in the first task. M2 family: 0.
 * @generation: What the tasks were compiled for; see
 *              &drm_ane_device_info.generation.
 * @flags: Must be zero.
 * @constants_handle: The buffer for tile 1, or 0 if no task uses that tile. The
 *                    program holds it and does not copy it.
 * @constants_offset: Where tile 1 starts in it: a multiple of %ANE_CMD_GRAN, or
 *                    on the M2 family of the page size. 0 with no buffer.
 * @constants_size: Bytes of constants. 0 if, and only if, there is no buffer.
 * @tiles: A &struct drm_ane_tile for each other tile, none twice. Inputs are
 *         numbered in the order given, and so are outputs.
 * @program: Returns the program's id, which is never 0 and is private to the
 *           file.
 * @pad: Must be zero.
 *
 * Errors: EINVAL for a zero or out-of-range field, a chain that fails the
 * check, or a tile that a task enables and @tiles leaves out; ENOENT for an
 * unknown handle; ENOEXEC for another generation's program; EACCES when a task
 * writes to read-only constants; E2BIG above &drm_ane_limits.tasks or
 * &drm_ane_limits.chain_size; ENOSPC above &drm_ane_limits.programs or the
 * limits on buffers. Where the engine needs firmware: ENOPKG if it is missing,
 * EKEYREJECTED if it is not the expected image, EIO or ETIMEDOUT if it fails,
 * and ECANCELED if the engine is wedged. On the M2 family: ERANGE when a task
 * reaches beyond a tile, and EPERM when its reach can't be told and the caller
 * lacks CAP_SYS_RAWIO.
 */
struct drm_ane_program_create {
	__u64 tasks;
	__u32 tasks_size;
	__u32 task_count;
	__u32 first_task_size;
	__u32 generation;
	__u32 flags;
	__u32 constants_handle;
	__u64 constants_offset;
	__u64 constants_size;
	struct drm_ane_array tiles;
	__u32 program;
	__u32 pad;
};

/**
 * struct drm_ane_program_destroy - Drop a program's id
 * @program: The id.
 * @pad: Must be zero.
 *
 * Jobs that were already accepted still run.
 *
 * Errors: ENOENT for an unknown id.
 */
struct drm_ane_program_destroy {
	__u32 program;
	__u32 pad;
};

/**
 * enum drm_ane_access - Bits of &drm_ane_binding.access
 * @DRM_ANE_ACCESS_READ: The job waits for earlier writers of the buffer.
 * @DRM_ANE_ACCESS_WRITE: The job waits for earlier readers too. Required for an
 *                        output, for scratch, and for any tile that a task names
 *                        as its destination.
 */
enum drm_ane_access {
	DRM_ANE_ACCESS_READ = 1 << 0,
	DRM_ANE_ACCESS_WRITE = 1 << 1,
};

/**
 * struct drm_ane_binding - The buffer behind one tile, for one job
 * @index: One of the program's &drm_ane_tile.index.
 * @handle: The buffer. One buffer may serve several tiles.
 * @offset: Where the tile starts in it: a multiple of 64, or on the M2 family of
 *          the page size. At least &drm_ane_tile.size bytes must follow.
 * @access: A mask of &enum drm_ane_access, not 0.
 * @pad: Must be zero.
 */
struct drm_ane_binding {
	__u32 index;
	__u32 handle;
	__u64 offset;
	__u32 access;
	__u32 pad;
};

/**
 * struct drm_ane_sync - A syncobj to wait for or to signal
 * @handle: The syncobj.
 * @pad: Must be zero.
 * @point: A point on its timeline, or 0 to use it as a binary syncobj.
 */
struct drm_ane_sync {
	__u32 handle;
	__u32 pad;
	__u64 point;
};

/**
 * enum drm_ane_run_flag - Bits of &drm_ane_run.flags
 * @DRM_ANE_RUN_WAIT: Return when the job has ended, with its error. Only a fatal
 *                    signal ends that wait.
 * @DRM_ANE_RUN_NONBLOCK: Fail with EBUSY rather than wait for room in the file's
 *                        queue, or for the system to wake from sleep.
 * @DRM_ANE_RUN_CHECK_INPUTS: The caller reports its writes with
 *                            %DRM_IOCTL_ANE_BO_SET_ERROR, so any spoilt input
 *                            cancels the job. Without this the CPU may have
 *                            replaced them unseen, so only those count that were
 *                            spoilt after the job was accepted.
 */
enum drm_ane_run_flag {
	DRM_ANE_RUN_WAIT = 1 << 0,
	DRM_ANE_RUN_NONBLOCK = 1 << 1,
	DRM_ANE_RUN_CHECK_INPUTS = 1 << 2,
};

/**
 * struct drm_ane_run - Run a program
 * @program: The program's id.
 * @flags: A mask of &enum drm_ane_run_flag.
 * @bindings: A &struct drm_ane_binding for each of the program's tiles.
 * @in_syncs: A &struct drm_ane_sync for each fence to wait for. The fence must
 *            exist already. An error in a binary one cancels the job. An error in
 *            any other fence does so only through a spoilt input.
 * @out_syncs: A &struct drm_ane_sync for each syncobj that gets the job's fence.
 * @timeout_ms: The deadline, from the job's start, or 0 for the default. See
 *              &struct drm_ane_limits.
 * @pad: Must be zero.
 *
 * The jobs of one file run in the order given. A job also waits for the fences
 * of its shared buffers, and adds its own to them. With
 * &drm_ane_limits.queued_jobs unfinished, the call first waits for one to end;
 * a signal then restarts it. A call that is refused queues nothing and changes
 * no syncobj.
 *
 * Errors: ENOENT for an unknown program, handle or syncobj; EINVAL for an
 * out-of-range field, a tile that is missing, repeated, undeclared or too small,
 * an access that is too weak, a deadline above &drm_ane_limits.timeout_max_ms,
 * or an in-syncobj with no fence; EACCES for write access to a buffer that was
 * shared read-only; E2BIG above &drm_ane_limits.syncs; EBUSY; ECANCELED if the
 * engine is wedged; with %DRM_ANE_RUN_WAIT, any job error.
 */
struct drm_ane_run {
	__u32 program;
	__u32 flags;
	struct drm_ane_array bindings;
	struct drm_ane_array in_syncs;
	struct drm_ane_array out_syncs;
	__u32 timeout_ms;
	__u32 pad;
};

/**
 * struct drm_ane_bo_error - Ask or say whether some bytes of a buffer are spoilt
 * @handle: The buffer.
 * @error: A positive errno, or 0 for bytes that are good.
 *         %DRM_IOCTL_ANE_BO_GET_ERROR wants 0, and returns that of the first
 *         spoilt byte. %DRM_IOCTL_ANE_BO_SET_ERROR gives it to all of them.
 * @offset: The first byte.
 * @size: Their number, not 0.
 *
 * Neither call waits for jobs, so wait for the buffer's fences first. While an
 * engine that could not be stopped may still write to a buffer, none of its
 * bytes can be made good: the call succeeds and they stay spoilt.
 *
 * Errors: ENOENT for an unknown handle; EINVAL for bytes outside the buffer, or
 * an @error above 4095; EACCES for setting on a buffer that was shared read-only.
 */
struct drm_ane_bo_error {
	__u32 handle;
	__u32 error;
	__u64 offset;
	__u64 size;
};

#define DRM_IOCTL_ANE_BO_INIT \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ANE_BO_INIT, struct drm_ane_bo_init)
#define DRM_IOCTL_ANE_BO_FREE \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ANE_BO_FREE, struct drm_ane_bo_free)
#define DRM_IOCTL_ANE_SUBMIT \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ANE_SUBMIT, struct drm_ane_submit)
#define DRM_IOCTL_ANE_QUERY \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ANE_QUERY, struct drm_ane_query)
#define DRM_IOCTL_ANE_PROGRAM_CREATE \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ANE_PROGRAM_CREATE, struct drm_ane_program_create)
#define DRM_IOCTL_ANE_PROGRAM_DESTROY \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ANE_PROGRAM_DESTROY, struct drm_ane_program_destroy)
#define DRM_IOCTL_ANE_RUN \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ANE_RUN, struct drm_ane_run)
#define DRM_IOCTL_ANE_BO_GET_ERROR \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ANE_BO_GET_ERROR, struct drm_ane_bo_error)
#define DRM_IOCTL_ANE_BO_SET_ERROR \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ANE_BO_SET_ERROR, struct drm_ane_bo_error)

#if defined(__cplusplus)
}
#endif

#endif /* _UAPI_ANE_ACCEL_H_ */
