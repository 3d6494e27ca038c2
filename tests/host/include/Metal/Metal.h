// Declares what the host function uses of Foundation and Metal. metal_stand_in.h has it for the CPU.
#pragma once

#include <stddef.h>

#define nil nullptr
#define NO 0

typedef signed char BOOL;
typedef long NSInteger;
typedef unsigned long NSUInteger;

enum : NSUInteger { NSUTF8StringEncoding = 4 };
enum MTLResourceOptions : NSUInteger {
  MTLResourceStorageModeShared = 0,
  MTLResourceStorageModePrivate = 32,
};
enum MTLGPUFamily : NSInteger { MTLGPUFamilyApple7 = 1007 };

struct MTLSize {
  NSUInteger width, height, depth;
};

inline MTLSize MTLSizeMake(NSUInteger x, NSUInteger y, NSUInteger z) { return {x, y, z}; }

#ifdef __OBJC__

@class NSError;
@protocol MTLCommandBuffer, MTLDevice;

__attribute__((objc_root_class))
@interface NSObject
+ (instancetype)new;
@end

@interface NSString : NSObject
+ (instancetype)stringWithUTF8String:(const char*)text;
+ (instancetype)stringWithContentsOfFile:(NSString*)path
                                encoding:(NSUInteger)encoding
                                   error:(NSError**)error;
- (const char*)UTF8String;
@end

@interface NSDictionary : NSObject
+ (instancetype)dictionaryWithObject:(id)object forKey:(id)key;
@end

@interface NSError : NSObject
+ (instancetype)errorWithDomain:(NSString*)domain code:(NSInteger)code userInfo:(NSDictionary*)info;
- (NSString*)localizedDescription;
@end

@interface MTLCompileOptions : NSObject
- (void)setFastMathEnabled:(BOOL)enabled __attribute__((deprecated));
@end

@protocol MTLBuffer
- (NSUInteger)length;
- (void*)contents;
@end

@protocol MTLFunction
@end

@protocol MTLLibrary
- (id<MTLDevice>)device;
- (id<MTLFunction>)newFunctionWithName:(NSString*)name;
@end

@protocol MTLComputePipelineState
- (NSUInteger)threadExecutionWidth;
- (NSUInteger)maxTotalThreadsPerThreadgroup;
@end

@protocol MTLCommandEncoder
- (void)endEncoding;
@end

@protocol MTLComputeCommandEncoder <MTLCommandEncoder>
- (void)setComputePipelineState:(id<MTLComputePipelineState>)state;
- (void)setBuffer:(id<MTLBuffer>)buffer offset:(NSUInteger)offset atIndex:(NSUInteger)index;
- (void)setBytes:(const void*)bytes length:(NSUInteger)length atIndex:(NSUInteger)index;
- (void)setThreadgroupMemoryLength:(NSUInteger)length atIndex:(NSUInteger)index;
- (void)dispatchThreadgroups:(MTLSize)groups threadsPerThreadgroup:(MTLSize)threads;
@end

@protocol MTLBlitCommandEncoder <MTLCommandEncoder>
- (void)copyFromBuffer:(id<MTLBuffer>)from
          sourceOffset:(NSUInteger)start
              toBuffer:(id<MTLBuffer>)to
     destinationOffset:(NSUInteger)offset
                  size:(NSUInteger)size;
@end

@protocol MTLCommandQueue
- (id<MTLCommandBuffer>)commandBuffer;
@end

@protocol MTLCommandBuffer
- (id<MTLCommandQueue>)commandQueue;
- (id<MTLComputeCommandEncoder>)computeCommandEncoder;
- (id<MTLBlitCommandEncoder>)blitCommandEncoder;
- (void)commit;
- (void)waitUntilCompleted;
- (NSError*)error;
@end

@protocol MTLDevice
- (BOOL)supportsFamily:(MTLGPUFamily)family;
- (id<MTLCommandQueue>)newCommandQueue;
- (id<MTLBuffer>)newBufferWithLength:(NSUInteger)length options:(MTLResourceOptions)options;
- (id<MTLLibrary>)newLibraryWithSource:(NSString*)source
                               options:(MTLCompileOptions*)options
                                 error:(NSError**)error;
- (id<MTLComputePipelineState>)newComputePipelineStateWithFunction:(id<MTLFunction>)function
                                                             error:(NSError**)error;
@end

extern "C" NSString* const NSLocalizedDescriptionKey;
extern "C" id<MTLDevice> MTLCreateSystemDefaultDevice() __attribute__((ns_returns_retained));

#endif
