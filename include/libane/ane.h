/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The C interface of the earlier libane, and of its fork. Names, layouts and return values are
 * theirs. Errors go to standard error after "LIBANE: ERR: ", and set errno. Use a network from one
 * thread at a time. A child of fork() has its own copy of each network.
 */
#ifndef LIBANE_ANE_H
#define LIBANE_ANE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define TILE_COUNT 0x20

/*
 * The header of an .anec file. Whatever file was loaded, channel 0 holds the program, output i is
 * in channel 4 + i, and input i is in channel 4 + dst_count + i.
 */
struct anec {
	/* tsk_size rounded up to 16, plus krn_size. */
	const uint64_t size;
	/* Bytes in the first task. */
	const uint32_t td_size;
	const uint32_t td_count;
	/* Bytes of tasks. */
	const uint64_t tsk_size;
	/* Bytes of weights. */
	const uint64_t krn_size;
	const uint32_t src_count;
	const uint32_t dst_count;
	/* Each channel's size, in units of 1 << ane_nn.tile_shift bytes. */
	const uint32_t tiles[TILE_COUNT];
	/* Each channel's N, C, H and W, then its plane and row strides in bytes. */
	const uint64_t nchw[TILE_COUNT][6];
} __attribute__((packed));

struct ane_bo {
	void *map;
	uint64_t size;
	uint32_t handle;
	uint64_t offset;
};

/* Only the library allocates this, and callers only read it. */
struct ane_nn {
	/* The DRM file. -1 on the simulated device, and in a child until its first ane_exec(). */
	int fd;
	/* The same as chans[0].map. */
	void *data;
	struct anec anec;
	struct ane_bo chans[TILE_COUNT];
	struct ane_bo btsp_chan;
	/* The channel of each input, and of each output. */
	uint8_t src[TILE_COUNT];
	uint8_t dst[TILE_COUNT];
	uint32_t tile_shift;
};

/* Loads a .hwx or .anec file on an engine, counting from 0. Returns NULL on failure. */
struct ane_nn *__ane_init(const char *path, int dev_id);

/* The same for an .anec file whose sizes are in units of 1 << tile_shift bytes, from 1 to 20. */
struct ane_nn *__ane_init_shift(const char *path, int dev_id, uint32_t tile_shift);

/* Accepts NULL. */
void __ane_free(struct ane_nn *nn);

/*
 * Runs the network and waits for it. Returns 0, or -1 with NaNs in the outputs. Inputs stay as they
 * are. It fails while the last send to an input has failed.
 */
int ane_exec(struct ane_nn *nn);

/*
 * Runs it repeatedly, with an input's and an output's buffers swapped on every second run. After
 * an even count the result is in the input's buffer. Returns 0 or a negative errno.
 */
int ane_exec_loop(struct ane_nn *nn, uint32_t iterations, uint32_t state_src_idx,
		  uint32_t state_dst_idx);

/* ane_exec() for a batch of 1, and -ENOSYS above that. */
int ane_exec_batch(struct ane_nn *nn, uint32_t batch);

/* The bytes of an input or an output with its padding, or 0 for a bad index. */
uint64_t __ane_src_size(struct ane_nn *nn, uint32_t idx);
uint64_t __ane_dst_size(struct ane_nn *nn, uint32_t idx);

/* These copy that many bytes unchanged. After a failed run, a read gives NaNs and sets errno. */
void __ane_send(struct ane_nn *nn, void *from, uint32_t idx);
void __ane_read(struct ane_nn *nn, void *to, uint32_t idx);

/*
 * These copy N * C * H * W dense elements, and return 0 or a negative errno. A NaN, which the
 * engine would take for a number, is -EINVAL.
 */
int __ane_tile_send(struct ane_nn *nn, void *from, uint32_t idx);
int __ane_tile_read(struct ane_nn *nn, void *to, uint32_t idx);

/*
 * ane_tile() fills the N * C * P bytes of tile from the dense halves of data, and ane_untile() does
 * the reverse. They need no device, and return 0 or -EINVAL.
 */
int ane_tile(void *data, void *tile, uint64_t N, uint64_t C, uint64_t H, uint64_t W, uint64_t P,
	     uint64_t R);
int ane_untile(void *data, void *tile, uint64_t N, uint64_t C, uint64_t H, uint64_t W, uint64_t P,
	       uint64_t R);

/* The most that ane_bind_kernel() takes. */
uint64_t ane_kernel_capacity(struct ane_nn *nn);

/* Overwrites the start of the weights, for later runs. Returns 0 or -EINVAL. */
int ane_bind_kernel(struct ane_nn *nn, const void *from, uint64_t size);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#define ane_init(path) (__ane_init(path, 0))
#define ane_free(nn) (__ane_free(nn))
#define to_anec(nn) (&(nn)->anec)
#define ane_src_count(nn) (to_anec(nn)->src_count)
#define ane_dst_count(nn) (to_anec(nn)->dst_count)

/* The macros below want a constant index. In a loop, call the functions above. */
#if defined(LIBANE_CONFIG_NO_STATIC_ASSERT)
#define LIBANE_INDEX(idx) (idx)
#elif defined(__cplusplus)
#define LIBANE_INDEX(idx) (static_cast<void>(sizeof(char[(idx) < TILE_COUNT ? 1 : -1])), (idx))
#else
#define LIBANE_INDEX(idx)                                                                          \
	((void)sizeof(struct { int index_is_too_large : (idx) < TILE_COUNT ? 1 : -1; }), (idx))
#endif

#define ane_src_size(nn, idx) (__ane_src_size(nn, LIBANE_INDEX(idx)))
#define ane_dst_size(nn, idx) (__ane_dst_size(nn, LIBANE_INDEX(idx)))
#define ane_send(nn, from, idx) (__ane_send(nn, from, LIBANE_INDEX(idx)))
#define ane_read(nn, to, idx) (__ane_read(nn, to, LIBANE_INDEX(idx)))
#define ane_tile_send(nn, from, idx) (__ane_tile_send(nn, from, LIBANE_INDEX(idx)))
#define ane_tile_read(nn, to, idx) (__ane_tile_read(nn, to, LIBANE_INDEX(idx)))

#endif /* LIBANE_ANE_H */
