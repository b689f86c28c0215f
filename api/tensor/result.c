#include "api/tensor/result.h"

void result_add(struct result *result, struct member member)
{
    buffer_append(result->account, &result->members,
                  (struct bytes){(char *)&member, sizeof member});
}

void result_add_tensor(struct result *result, const char *name, enum dtype dtype,
                       const struct shape *shape, const void *data)
{
    result_add(result, (struct member){name, MEMBER_TENSOR, dtype, shape, .data = data});
}

void result_add_text(struct result *result, const char *name, struct bytes text)
{
    result_add(result, (struct member){name, MEMBER_TEXT, .text = text});
}

void result_add_integer(struct result *result, const char *name, int64_t value)
{
    result_add(result, (struct member){name, MEMBER_INTEGER, .integer = value});
}

void result_add_boolean(struct result *result, const char *name, bool value)
{
    result_add(result, (struct member){name, MEMBER_BOOLEAN, .integer = value});
}

void result_add_shape(struct result *result, const char *name, const struct shape *shape)
{
    result_add(result, (struct member){name, MEMBER_SHAPE, .shape = shape});
}

void result_add_mark(struct result *result, const char *name, enum member_kind kind)
{
    result_add(result, (struct member){name, .kind = kind});
}

struct binary_tensor member_as_binary(const struct member *tensor)
{
    struct binary_tensor binary = {is_low_bit(tensor->dtype) ? DTYPE_UINT8 : tensor->dtype,
                                   tensor->shape ? *tensor->shape : (struct shape){0}};
    struct shape *shape = &binary.shape;
    if (!is_packed(tensor->dtype))
        return binary;
    if (shape->rank && shape->dims[shape->rank - 1] % 2 == 0)
        shape->dims[shape->rank - 1] /= 2;
    else /* rows are not padded, so odd ones share bytes */
        *shape = (struct shape){1, {member_bytes(tensor).size}};
    return binary;
}
