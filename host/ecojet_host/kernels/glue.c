/* The one function that the device calls. It keeps Halide's own types out of the edge package.
 * TABLES, SETTINGS and ENTRY_POINT come from ecojet.backends.kernel_abi. */
#include "HalideRuntime.h"

struct table {
    void *rows;
    int32_t columns, count, bits;
};

struct program {
    struct table tables[TABLES];
    int32_t settings[SETTINGS];
    int32_t outputs;
};

struct frame {
    uint8_t *pixels;
    intptr_t row_stride;
};

int PIPELINE(void **arguments);

#define BUFFER(data, code, bits, shape) \
    {.host = (uint8_t *)(data), .type = {code, bits, 1}, .dimensions = sizeof(shape) / sizeof(*(shape)), .dim = shape}

void ENTRY_POINT(struct program *program, const struct frame *frames, int32_t count, int32_t *rows)
{
    halide_dimension_t table_shapes[TABLES][2];
    halide_buffer_t tables[TABLES];
    void *arguments[TABLES + SETTINGS + 2];

    for (int i = 0; i < TABLES; i++) {
        struct table table = program->tables[i];
        table_shapes[i][0] = (halide_dimension_t){.extent = table.columns, .stride = 1};
        table_shapes[i][1] = (halide_dimension_t){.extent = table.count, .stride = table.columns};
        tables[i] = (halide_buffer_t)BUFFER(table.rows, halide_type_int, table.bits, table_shapes[i]);
        arguments[i] = &tables[i];
    }
    for (int i = 0; i < SETTINGS; i++)
        arguments[TABLES + i] = &program->settings[i];

    for (int32_t i = 0; i < count; i++, rows += program->outputs) {
        halide_dimension_t frame_shape[] = {{.extent = ROW_BYTES, .stride = 1},
                                            {.extent = HEIGHT, .stride = (int32_t)frames[i].row_stride}};
        halide_dimension_t row_shape[] = {{.extent = program->outputs, .stride = 1}};
        halide_buffer_t frame = BUFFER(frames[i].pixels, halide_type_uint, 8, frame_shape);
        halide_buffer_t row = BUFFER(rows, halide_type_int, 32, row_shape);
        arguments[TABLES + SETTINGS] = &frame;
        arguments[TABLES + SETTINGS + 1] = &row;
        /* No envelope's limit reaches this, so a frame that fails is unfamiliar. */
        if (PIPELINE(arguments))
            rows[program->outputs - 1] = INT32_MAX;
    }
}
