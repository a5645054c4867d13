/* The response of whatever listens on a port that was named as a server. */
#include "recipes/store/zookeeper/diagnosis.h"
#include "tests/fuzz/fuzz.h"

void fuzz(const struct byte_buffer *input)
{
    if (!input->length)
        return;
    enum diagnosis_result result = diagnosis_classify_response(input->bytes, input->length);
    if (result == DIAGNOSIS_INCONCLUSIVE)
        return;
    AUTO_FREE char *message = diagnosis_format_result(result, "192.0.2.1:2181");
    CHECK(is_explained((struct error){EIO, message}));
    /* A longer part of a response cannot turn another protocol into a known one. */
    CHECK(diagnosis_classify_response(input->bytes, 1) != DIAGNOSIS_OTHER_PROTOCOL ||
          result == DIAGNOSIS_OTHER_PROTOCOL);
}
