// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A user of whisper.cpp that takes its steps from its arguments, in pairs:
//
//     file MODEL, buffer MODEL   loads a model and chooses it
//     choose N                   chooses the Nth model that was loaded
//     free -                     frees it
//     length N                   sets its audio_ctx
//     run SEED                   encodes noise, decodes a few tokens and prints a line of logits
//     threads N                  does the same in N states at once, with seeds from 1
//     unset VARIABLE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <whisper.h>

#define TOKENS 6
#define MOST 8

struct run {
	struct whisper_context *model;
	struct whisper_state *state;
	unsigned seed;
	pthread_t thread;
	float *logits;
};

static int length;

static bool stop(struct whisper_context *model, struct whisper_state *state, void *data)
{
	return false;
}

static void quiet(enum ggml_log_level level, const char *text, void *data) {}

static void *compute(void *argument)
{
	struct run *run = argument;
	const int bins = whisper_model_n_mels(run->model), words = whisper_n_vocab(run->model);
	const int frames = 2 * whisper_n_audio_ctx(run->model);
	struct whisper_full_params full = whisper_full_default_params(WHISPER_SAMPLING_GREEDY);
	float mel[bins * frames];

	for (int i = 0; i < bins * frames; i++)
		mel[i] = rand_r(&run->seed) * 2.0 / RAND_MAX - 1;
	whisper_set_mel_with_state(run->model, run->state, mel, frames, bins);

	// Only whisper_full() sets the length.
	full.audio_ctx = length;
	full.encoder_begin_callback = stop;
	whisper_full_with_state(run->model, run->state, full, NULL, 0);
	if (whisper_encode_with_state(run->model, run->state, 0, 1))
		exit(5);

	run->logits = calloc(TOKENS * words, sizeof(float));
	for (whisper_token token = 0; token < TOKENS; token++) {
		if (whisper_decode_with_state(run->model, run->state, &token, 1, token, 1))
			exit(5);
		memcpy(run->logits + token * words, whisper_get_logits_from_state(run->state),
		       words * sizeof(float));
	}
	return NULL;
}

static void run_all(struct whisper_context *model, int count, unsigned seed)
{
	struct run runs[MOST];

	for (int i = 0; i < count; i++) {
		runs[i] = (struct run){ model, whisper_init_state(model), seed + i };
		if (!runs[i].state)
			exit(4);
	}
	for (int i = 0; i < count; i++)
		pthread_create(&runs[i].thread, NULL, compute, &runs[i]);
	for (int i = 0; i < count; i++) {
		pthread_join(runs[i].thread, NULL);
		for (int k = 0; k < TOKENS * whisper_n_vocab(model); k++)
			printf("%.9g ", runs[i].logits[k]);
		printf("\n");
		whisper_free_state(runs[i].state);
	}
}

static struct whisper_context *load(const char *path, bool in_memory)
{
	static char bytes[1 << 24];
	struct whisper_context_params parameters = whisper_context_default_params();

	// whisper.cpp's flash attention also attends to its padding.
	parameters.flash_attn = false;
	if (!in_memory)
		return whisper_init_from_file_with_params(path, parameters);
	return whisper_init_from_buffer_with_params_no_state(
		bytes, fread(bytes, 1, sizeof(bytes), fopen(path, "rb")), parameters);
}

int main(int argc, char **argv)
{
	struct whisper_context *models[MOST], *model = NULL;
	int loaded = 0;

	whisper_log_set(quiet, NULL);
	ggml_backend_load_all();
	for (int i = 1; i + 1 < argc; i += 2) {
		const char *step = argv[i], *value = argv[i + 1];

		if (!strcmp(step, "file") || !strcmp(step, "buffer")) {
			model = models[loaded++] = load(value, !strcmp(step, "buffer"));
			if (!model)
				return 3;
		} else if (!strcmp(step, "choose")) {
			model = models[atoi(value)];
		} else if (!strcmp(step, "free")) {
			whisper_free(model);
		} else if (!strcmp(step, "length")) {
			length = atoi(value);
		} else if (!strcmp(step, "run")) {
			run_all(model, 1, atoi(value));
		} else if (!strcmp(step, "threads")) {
			run_all(model, atoi(value), 1);
		} else if (!strcmp(step, "unset")) {
			unsetenv(value);
		} else {
			return 2;
		}
	}
	return 0;
}
