// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The part of ONNX Runtime's C interface, version 24, that the provider uses. Its wheels have no
// headers and few distributions have new enough ones, so the build asks for none. The interface
// only ever grows at the ends of its tables. tests/test_abi.py holds this file to the real headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace ane::ort
{

constexpr uint32_t apiVersion = 24;

struct OrtAllocator;
struct OrtApi;
struct OrtDataTransferImpl;
struct OrtEnv;
struct OrtEpApi;
struct OrtEpDevice;
struct OrtEpGraphSupportInfo;
struct OrtGraph;
struct OrtHardwareDevice;
struct OrtKernelContext;
struct OrtKeyValuePairs;
struct OrtLogger;
struct OrtMemoryInfo;
struct OrtModelEditorApi;
struct OrtNode;
struct OrtNodeComputeContext;
struct OrtOpAttr;
struct OrtRunOptions;
struct OrtSession;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtTensorTypeAndShapeInfo;
struct OrtTypeInfo;
struct OrtValue;
struct OrtValueInfo;

/// The values are those of DataType.
enum ONNXTensorElementDataType : uint32_t {
	ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED = 0,
};

enum OrtErrorCode : uint32_t {
	ORT_FAIL = 1,
	ORT_INVALID_ARGUMENT = 2,
	ORT_EP_FAIL = 11,
};

enum OrtHardwareDeviceType : uint32_t {
	OrtHardwareDeviceType_NPU = 2,
};

enum OrtLoggingLevel : uint32_t {
	ORT_LOGGING_LEVEL_INFO = 1,
	ORT_LOGGING_LEVEL_WARNING = 2,
};

enum OrtOpAttrType : uint32_t {
	ORT_OP_ATTR_UNDEFINED = 0,
	ORT_OP_ATTR_INT = 1,
	ORT_OP_ATTR_INTS = 2,
	ORT_OP_ATTR_FLOAT = 3,
	ORT_OP_ATTR_FLOATS = 4,
	ORT_OP_ATTR_STRING = 5,
	ORT_OP_ATTR_TENSOR = 8,
};

struct OrtApiBase {
	const OrtApi *(*GetApi)(uint32_t);
	const char *(*GetVersionString)();
};

struct OrtNodeFusionOptions {
	uint32_t ort_version_supported;
	bool drop_constant_initializers;
};

// The provider fills these in. What it leaves null is optional.

struct OrtNodeComputeInfo {
	uint32_t ort_version_supported;
	OrtStatus *(*CreateState)(OrtNodeComputeInfo *, OrtNodeComputeContext *, void **);
	OrtStatus *(*Compute)(OrtNodeComputeInfo *, void *, OrtKernelContext *);
	void (*ReleaseState)(OrtNodeComputeInfo *, void *);
};

struct OrtEp {
	uint32_t ort_version_supported;
	const char *(*GetName)(const OrtEp *);
	OrtStatus *(*GetCapability)(OrtEp *, const OrtGraph *, OrtEpGraphSupportInfo *);
	OrtStatus *(*Compile)(OrtEp *, const OrtGraph **, const OrtNode **, size_t,
			      OrtNodeComputeInfo **, OrtNode **);
	void (*ReleaseNodeComputeInfos)(OrtEp *, OrtNodeComputeInfo **, size_t);
	/// Also room for releases that read further than the version allows.
	void *unused[64];
};

struct OrtEpFactory {
	uint32_t ort_version_supported;
	const char *(*GetName)(const OrtEpFactory *);
	const char *(*GetVendor)(const OrtEpFactory *);
	OrtStatus *(*GetSupportedDevices)(OrtEpFactory *, const OrtHardwareDevice *const *, size_t,
					  OrtEpDevice **, size_t, size_t *);
	OrtStatus *(*CreateEp)(OrtEpFactory *, const OrtHardwareDevice *const *,
			       const OrtKeyValuePairs *const *, size_t, const OrtSessionOptions *,
			       const OrtLogger *, OrtEp **);
	void (*ReleaseEp)(OrtEpFactory *, OrtEp *);
	uint32_t (*GetVendorId)(const OrtEpFactory *);
	const char *(*GetVersion)(const OrtEpFactory *);
	void *ValidateCompiledModelCompatibilityInfo;
	OrtStatus *(*CreateAllocator)(OrtEpFactory *, const OrtMemoryInfo *,
				      const OrtKeyValuePairs *, OrtAllocator **);
	void (*ReleaseAllocator)(OrtEpFactory *, OrtAllocator *);
	OrtStatus *(*CreateDataTransfer)(OrtEpFactory *, OrtDataTransferImpl **);
	bool (*IsStreamAware)(const OrtEpFactory *);
	void *unused[64];
};

/// Each is set when the library is registered.
template <typename Table>
inline const Table *table = nullptr;

/// Throws a status that is not null as an Error, and releases it.
void check(OrtStatus *status);

/// The function in one slot of one of ONNX Runtime's tables.
template <typename Table, size_t slot, typename Signature>
struct Call;

template <typename Table, size_t slot, typename Result, typename... Args>
struct Call<Table, slot, Result(Args...)> {
	/// A status is checked.
	auto operator()(Args... args) const
	{
		if constexpr (std::is_same_v<Result, OrtStatus *>)
			check(raw(args...));
		else
			return raw(args...);
	}

	Result raw(Args... args) const
	{
		return reinterpret_cast<Result (*const *)(Args...)>(table<Table>)[slot](args...);
	}
};

#define ANE_ORT_CALL(Table, slot, name, ...)                                                       \
	inline constexpr Call<Table, slot, __VA_ARGS__> name {}

ANE_ORT_CALL(OrtApi, 0, CreateStatus, OrtStatus *(OrtErrorCode, const char *));
ANE_ORT_CALL(OrtApi, 2, GetErrorMessage, const char *(const OrtStatus *));
ANE_ORT_CALL(OrtApi, 3, CreateEnv, OrtStatus *(OrtLoggingLevel, const char *, OrtEnv **));
ANE_ORT_CALL(OrtApi, 8, CreateSessionFromArray,
	     OrtStatus *(const OrtEnv *, const void *, size_t, const OrtSessionOptions *,
			 OrtSession **));
ANE_ORT_CALL(OrtApi, 9, Run,
	     OrtStatus *(OrtSession *, const OrtRunOptions *, const char *const *,
			 const OrtValue *const *, size_t, const char *const *, size_t,
			 OrtValue **));
ANE_ORT_CALL(OrtApi, 10, CreateSessionOptions, OrtStatus *(OrtSessionOptions **));
ANE_ORT_CALL(OrtApi, 19, DisableCpuMemArena, OrtStatus *(OrtSessionOptions *));
ANE_ORT_CALL(OrtApi, 24, SetIntraOpNumThreads, OrtStatus *(OrtSessionOptions *, int));
ANE_ORT_CALL(OrtApi, 51, GetTensorMutableData, OrtStatus *(OrtValue *, void **));
ANE_ORT_CALL(OrtApi, 55, CastTypeInfoToTensorInfo,
	     OrtStatus *(const OrtTypeInfo *, const OrtTensorTypeAndShapeInfo **));
ANE_ORT_CALL(OrtApi, 60, GetTensorElementType,
	     OrtStatus *(const OrtTensorTypeAndShapeInfo *, ONNXTensorElementDataType *));
ANE_ORT_CALL(OrtApi, 61, GetDimensionsCount,
	     OrtStatus *(const OrtTensorTypeAndShapeInfo *, size_t *));
ANE_ORT_CALL(OrtApi, 62, GetDimensions,
	     OrtStatus *(const OrtTensorTypeAndShapeInfo *, int64_t *, size_t));
ANE_ORT_CALL(OrtApi, 63, GetSymbolicDimensions,
	     OrtStatus *(const OrtTensorTypeAndShapeInfo *, const char **, size_t));
ANE_ORT_CALL(OrtApi, 90, KernelContext_GetInput,
	     OrtStatus *(const OrtKernelContext *, size_t, const OrtValue **));
ANE_ORT_CALL(OrtApi, 91, KernelContext_GetOutput,
	     OrtStatus *(OrtKernelContext *, size_t, const int64_t *, size_t, OrtValue **));
ANE_ORT_CALL(OrtApi, 92, ReleaseEnv, void(OrtEnv *));
ANE_ORT_CALL(OrtApi, 93, ReleaseStatus, void(OrtStatus *));
ANE_ORT_CALL(OrtApi, 95, ReleaseSession, void(OrtSession *));
ANE_ORT_CALL(OrtApi, 96, ReleaseValue, void(OrtValue *));
ANE_ORT_CALL(OrtApi, 100, ReleaseSessionOptions, void(OrtSessionOptions *));
ANE_ORT_CALL(OrtApi, 211, CreateOpAttr,
	     OrtStatus *(const char *, const void *, int, OrtOpAttrType, OrtOpAttr **));
ANE_ORT_CALL(OrtApi, 212, ReleaseOpAttr, void(OrtOpAttr *));
ANE_ORT_CALL(OrtApi, 247, Logger_LogMessage,
	     OrtStatus *(const OrtLogger *, OrtLoggingLevel, const char *, const char *, int,
			 const char *));
ANE_ORT_CALL(OrtApi, 272, ReadOpAttr,
	     OrtStatus *(const OrtOpAttr *, OrtOpAttrType, void *, size_t, size_t *));
ANE_ORT_CALL(OrtApi, 289, GetValueInfoName, OrtStatus *(const OrtValueInfo *, const char **));
ANE_ORT_CALL(OrtApi, 290, GetValueInfoTypeInfo,
	     OrtStatus *(const OrtValueInfo *, const OrtTypeInfo **));
ANE_ORT_CALL(OrtApi, 291, GetModelEditorApi, const OrtModelEditorApi *());
ANE_ORT_CALL(OrtApi, 295, CreateKeyValuePairs, void(OrtKeyValuePairs **));
ANE_ORT_CALL(OrtApi, 296, AddKeyValuePair, void(OrtKeyValuePairs *, const char *, const char *));
ANE_ORT_CALL(OrtApi, 298, GetKeyValuePairs,
	     void(const OrtKeyValuePairs *, const char *const **, const char *const **, size_t *));
ANE_ORT_CALL(OrtApi, 300, ReleaseKeyValuePairs, void(OrtKeyValuePairs *));
ANE_ORT_CALL(OrtApi, 317, GetEpApi, const OrtEpApi *());
ANE_ORT_CALL(OrtApi, 326, ValueInfo_GetInitializerValue,
	     OrtStatus *(const OrtValueInfo *, const OrtValue **));
ANE_ORT_CALL(OrtApi, 331, ValueInfo_IsConstantInitializer,
	     OrtStatus *(const OrtValueInfo *, bool *));
ANE_ORT_CALL(OrtApi, 334, Graph_GetModelPath, OrtStatus *(const OrtGraph *, const char **));
ANE_ORT_CALL(OrtApi, 336, Graph_GetNumOperatorSets, OrtStatus *(const OrtGraph *, size_t *));
ANE_ORT_CALL(OrtApi, 337, Graph_GetOperatorSets,
	     OrtStatus *(const OrtGraph *, const char **, int64_t *, size_t));
ANE_ORT_CALL(OrtApi, 340, Graph_GetNumOutputs, OrtStatus *(const OrtGraph *, size_t *));
ANE_ORT_CALL(OrtApi, 341, Graph_GetOutputs,
	     OrtStatus *(const OrtGraph *, const OrtValueInfo **, size_t));
ANE_ORT_CALL(OrtApi, 344, Graph_GetNumNodes, OrtStatus *(const OrtGraph *, size_t *));
ANE_ORT_CALL(OrtApi, 345, Graph_GetNodes, OrtStatus *(const OrtGraph *, const OrtNode **, size_t));
ANE_ORT_CALL(OrtApi, 346, Graph_GetParentNode, OrtStatus *(const OrtGraph *, const OrtNode **));
ANE_ORT_CALL(OrtApi, 349, Node_GetName, OrtStatus *(const OrtNode *, const char **));
ANE_ORT_CALL(OrtApi, 350, Node_GetOperatorType, OrtStatus *(const OrtNode *, const char **));
ANE_ORT_CALL(OrtApi, 351, Node_GetDomain, OrtStatus *(const OrtNode *, const char **));
ANE_ORT_CALL(OrtApi, 353, Node_GetNumInputs, OrtStatus *(const OrtNode *, size_t *));
ANE_ORT_CALL(OrtApi, 354, Node_GetInputs,
	     OrtStatus *(const OrtNode *, const OrtValueInfo **, size_t));
ANE_ORT_CALL(OrtApi, 355, Node_GetNumOutputs, OrtStatus *(const OrtNode *, size_t *));
ANE_ORT_CALL(OrtApi, 356, Node_GetOutputs,
	     OrtStatus *(const OrtNode *, const OrtValueInfo **, size_t));
ANE_ORT_CALL(OrtApi, 357, Node_GetNumImplicitInputs, OrtStatus *(const OrtNode *, size_t *));
ANE_ORT_CALL(OrtApi, 358, Node_GetImplicitInputs,
	     OrtStatus *(const OrtNode *, const OrtValueInfo **, size_t));
ANE_ORT_CALL(OrtApi, 359, Node_GetNumAttributes, OrtStatus *(const OrtNode *, size_t *));
ANE_ORT_CALL(OrtApi, 360, Node_GetAttributes,
	     OrtStatus *(const OrtNode *, const OrtOpAttr **, size_t));
ANE_ORT_CALL(OrtApi, 362, OpAttr_GetTensorAttributeAsOrtValue,
	     OrtStatus *(const OrtOpAttr *, OrtValue **));
ANE_ORT_CALL(OrtApi, 363, OpAttr_GetType, OrtStatus *(const OrtOpAttr *, OrtOpAttrType *));
ANE_ORT_CALL(OrtApi, 364, OpAttr_GetName, OrtStatus *(const OrtOpAttr *, const char **));
ANE_ORT_CALL(OrtApi, 367, Node_GetGraph, OrtStatus *(const OrtNode *, const OrtGraph **));
ANE_ORT_CALL(OrtApi, 368, Node_GetEpName, OrtStatus *(const OrtNode *, const char **));
ANE_ORT_CALL(OrtApi, 378, GetTensorData, OrtStatus *(const OrtValue *, const void **));
ANE_ORT_CALL(OrtApi, 379, GetSessionOptionsConfigEntries,
	     OrtStatus *(const OrtSessionOptions *, OrtKeyValuePairs **));
ANE_ORT_CALL(OrtApi, 390, TensorTypeAndShape_HasShape, bool(const OrtTensorTypeAndShapeInfo *));
ANE_ORT_CALL(OrtApi, 414, GetTensorElementTypeAndShapeDataReference,
	     OrtStatus *(const OrtValue *, ONNXTensorElementDataType *, const int64_t **,
			 size_t *));

ANE_ORT_CALL(OrtEpApi, 0, CreateEpDevice,
	     OrtStatus *(OrtEpFactory *, const OrtHardwareDevice *, const OrtKeyValuePairs *,
			 const OrtKeyValuePairs *, OrtEpDevice **));
ANE_ORT_CALL(OrtEpApi, 2, EpGraphSupportInfo_AddNodesToFuse,
	     OrtStatus *(OrtEpGraphSupportInfo *, const OrtNode *const *, size_t,
			 const OrtNodeFusionOptions *));
ANE_ORT_CALL(OrtEpApi, 16, CreateHardwareDevice,
	     OrtStatus *(OrtHardwareDeviceType, uint32_t, uint32_t, const char *,
			 const OrtKeyValuePairs *, OrtHardwareDevice **));
ANE_ORT_CALL(OrtEpApi, 17, ReleaseHardwareDevice, void(OrtHardwareDevice *));

ANE_ORT_CALL(OrtModelEditorApi, 6, CreateNode,
	     OrtStatus *(const char *, const char *, const char *, const char *const *, size_t,
			 const char *const *, size_t, OrtOpAttr **, size_t, OrtNode **));

} // namespace ane::ort
