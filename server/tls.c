#include "server/tls.h"

#include <gnutls/gnutls.h>

struct certificate *certificate_load(char *chain, char *key, struct error *error)
{
    gnutls_datum_t chain_text = {(unsigned char *)chain, (unsigned)strlen(chain)};
    gnutls_datum_t key_text = {(unsigned char *)key, (unsigned)strlen(key)};
    gnutls_certificate_credentials_t credentials = NULL;
    int status = gnutls_certificate_allocate_credentials(&credentials);
    if (status >= 0)
        status = gnutls_certificate_set_x509_key_mem(credentials, &chain_text, &key_text,
                                                     GNUTLS_X509_FMT_PEM);
    if (status >= 0)
        return (struct certificate *)credentials;
    certificate_free((struct certificate *)credentials);
    error_set(error, INTERNAL_ERROR, NULL,
              "--tls-cert and --tls-key must be a matching pair of PEM files: %s",
              gnutls_strerror(status));
    return NULL;
}

void certificate_use(struct certificate *certificate, struct MHD_Connection *http)
{
    gnutls_credentials_set(
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
        GNUTLS_CRD_CERTIFICATE, certificate);
}

void certificate_free(struct certificate *certificate)
{
    if (certificate)
        gnutls_certificate_free_credentials((gnutls_certificate_credentials_t)certificate);
}
