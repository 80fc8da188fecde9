// SPDX-License-Identifier: GPL-2.0-only OR MIT
// client PROVIDER.so MODEL.onnx OUTPUT: gives each 4x32 floats of standard input to the model's
// "x", and writes the 4x16 of OUTPUT. No node may run on the CPU.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <onnxruntime_c_api.h>

static const OrtApi *api;

static void check(OrtStatus *status)
{
	if (status) {
		fprintf(stderr, "%s\n", api->GetErrorMessage(status));
		exit(1);
	}
}

static OrtSession *openSession(OrtEnv *env, const char *library, const char *model)
{
	const OrtEpDevice *const *devices;
	OrtSessionOptions *options;
	OrtSession *session;
	size_t count;

	check(api->CreateSessionOptions(&options));
	check(api->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
	check(api->RegisterExecutionProviderLibrary(env, "ane", library));
	check(api->GetEpDevices(env, &devices, &count));
	for (size_t i = 0; i < count; i++)
		if (!strcmp(api->EpDevice_EpName(devices[i]), "AneExecutionProvider"))
			check(api->SessionOptionsAppendExecutionProvider_V2(
				options, env, &devices[i], 1, NULL, NULL, 0));
	check(api->CreateSession(env, model, options, &session));
	api->ReleaseSessionOptions(options);
	return session;
}

int main(int argc, const char *argv[])
{
	const int64_t shape[] = { 4, 32 };
	const char *name = "x";
	float values[4 * 32];
	OrtMemoryInfo *memory;
	OrtSession *session;
	OrtValue *input;
	OrtEnv *env;

	if (argc != 4)
		return 2;
	api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
	check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "client", &env));
	session = openSession(env, argv[1], argv[2]);
	check(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
	check(api->CreateTensorWithDataAsOrtValue(memory, values, sizeof(values), shape, 2,
						  ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));

	while (fread(values, sizeof(values), 1, stdin)) {
		OrtValue *output = NULL;
		void *result;

		check(api->Run(session, NULL, &name, (const OrtValue *const *)&input, 1, &argv[3],
			       1, &output));
		check(api->GetTensorMutableData(output, &result));
		fwrite(result, sizeof(float), 4 * 16, stdout);
		api->ReleaseValue(output);
	}

	api->ReleaseValue(input);
	api->ReleaseMemoryInfo(memory);
	api->ReleaseSession(session);
	check(api->UnregisterExecutionProviderLibrary(env, "ane"));
	api->ReleaseEnv(env);
	return 0;
}
