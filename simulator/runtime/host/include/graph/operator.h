// The graph's view of an operator, which only the framework's own callbacks use. It is declared, and not simulated.
#pragma once
#include "graph/types.h"

namespace ge {

class TensorDesc {
public:
    Shape GetShape() const;
    Shape GetOriginShape() const;
    DataType GetDataType() const;
    Format GetFormat() const;
    Format GetOriginFormat() const;
    void SetShape(const Shape& shape);
    void SetDataType(DataType type);
    void SetFormat(Format format);
};

class Tensor {
public:
    TensorDesc GetTensorDesc() const;
    const uint8_t* GetData() const;
    size_t GetSize() const;
};

class Operator {
public:
    graphStatus GetName(AscendString& name) const;
    graphStatus GetOpType(AscendString& type) const;
    size_t GetInputsSize() const;
    size_t GetOutputsSize() const;
    TensorDesc GetInputDesc(uint32_t index) const;
    TensorDesc GetInputDesc(const std::string& name) const;
    TensorDesc GetInputDescByName(const char* name) const;
    TensorDesc GetDynamicInputDesc(const char* name, uint32_t index) const;
    TensorDesc GetOutputDesc(uint32_t index) const;
    TensorDesc GetOutputDesc(const std::string& name) const;
    TensorDesc GetOutputDescByName(const char* name) const;
    graphStatus UpdateOutputDesc(const char* name, const TensorDesc& description);
    graphStatus GetInputConstData(const char* name, Tensor& data) const;
    template <class T>
    graphStatus GetAttr(const std::string& name, T& value) const;
};

}  // namespace ge
