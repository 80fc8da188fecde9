// SPDX-License-Identifier: GPL-2.0-only OR MIT
// In the manner of the MLX port: worker LIBRARY MUL [SHIFT] loads the library by its path, knows
// none of its headers, passes the program as a sealed memory file and packs tensors itself.
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

enum {
	TWO = 0x4000,
	THREE = 0x4200,
	SIX = 0x4600,
	HALVES_IN_A_ROW = 32
};

static void *library;

static void *symbol(const char *name)
{
	void *address = dlsym(library, name);

	CHECK(address && address == dlvsym(library, name, "ANE_1.0"));
	return address;
}

static int sealed_copy(const char *path)
{
	const int file = open(path, O_RDONLY);
	const int copy = memfd_create("program", MFD_ALLOW_SEALING);

	CHECK(sendfile(copy, file, NULL, 1 << 24) > 0);
	CHECK(fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0);
	return copy;
}

int main(int argc, char **argv)
{
	CHECK(argc >= 3);
	library = dlopen(argv[1], RTLD_NOW);
	CHECK(library);

	void *(*init)(const char *, int) = symbol("__ane_init");
	void *(*init_shift)(const char *, int, uint32_t) = symbol("__ane_init_shift");
	void (*release)(void *) = symbol("__ane_free");
	int (*exec)(void *) = symbol("ane_exec");
	uint64_t (*src_size)(void *, uint32_t) = symbol("__ane_src_size");
	uint64_t (*dst_size)(void *, uint32_t) = symbol("__ane_dst_size");
	void (*send)(void *, void *, uint32_t) = symbol("__ane_send");
	void (*receive)(void *, void *, uint32_t) = symbol("__ane_read");

	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", sealed_copy(argv[2]));
	void *nn = argc > 3 ? init_shift(path, 0, (uint32_t)atoi(argv[3])) : init(path, 0);
	CHECK(nn && src_size(nn, 0) == dst_size(nn, 0));

	uint16_t *tile = calloc(1, src_size(nn, 0));
	for (uint32_t input = 0; input < 2; input++) {
		tile[HALVES_IN_A_ROW] = input ? TWO : THREE;
		send(nn, tile, input);
	}
	CHECK(exec(nn) == 0);
	receive(nn, tile, 0);
	CHECK(tile[0] == 0 && tile[HALVES_IN_A_ROW] == SIX);
	printf("right in %d bytes\n", (int)dst_size(nn, 0));
	free(tile);
	release(nn);
	return dlclose(library);
}
