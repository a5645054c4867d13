#include "recipes/store/zookeeper/state.h"

/* KeeperException.Code.QUOTAEXCEEDED, which the C client does not define. */
constexpr int QUOTA_EXCEEDED_CODE = -125;

enum store_result store_result_from_code(int code)
{
    switch (code) {
    case ZOK:
        return STORE_OK;
    case ZNONODE:
        return STORE_NO_NODE;
    case ZNODEEXISTS:
        return STORE_NODE_EXISTS;
    case ZNOTEMPTY:
        return STORE_NOT_EMPTY;
    case ZBADVERSION:
        return STORE_BAD_VERSION;
    case ZNOAUTH:
        return STORE_NO_AUTH;
    case QUOTA_EXCEEDED_CODE:
        return STORE_OVER_QUOTA;
    case ZAUTHFAILED:
    case ZCLOSING:
    case ZCONNECTIONLOSS:
    case ZINVALIDSTATE:
    case ZOPERATIONTIMEOUT:
    case ZRUNTIMEINCONSISTENCY:
    case ZSESSIONCLOSEDREQUIRESASLAUTH:
    case ZSESSIONEXPIRED:
    case ZSESSIONMOVED:
    case ZSYSTEMERROR:
        return STORE_CONNECTION_LOSS;
    default:
        return STORE_PERMANENT_ERROR;
    }
}

void connection_fail(struct connection *connection, const char *reason)
{
    if (!connection->failure_reason)
        connection->failure_reason = reason;
}

void connection_check_response_code(struct connection *connection, int code)
{
    if (code == ZSESSIONCLOSEDREQUIRESASLAUTH || code == ZAUTHFAILED)
        connection->has_authentication_failed = true;
    if (store_result_from_code(code) == STORE_CONNECTION_LOSS)
        connection_fail(connection, code == ZCONNECTIONLOSS ? "the server closed the connection"
                                                            : zerror(code));
}
