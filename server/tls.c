#include "server/tls.h"

#include <gnutls/gnutls.h>
#include <stdlib.h>

#include "api/base/buffer.h"

static gnutls_datum_t datum_of(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

static void certificate_free(struct certificate *certificate)
{
    if (certificate->credentials)
        gnutls_certificate_free_credentials(certificate->credentials);
    free(certificate->chain);
    free(certificate->key);
    free(certificate);
}

static bool fill(struct certificate *certificate, struct bytes chain, struct bytes key,
                 struct error *error)
{
    gnutls_certificate_credentials_t credentials;
    certificate->chain = strndup(chain.data, chain.size);
    certificate->key = strndup(key.data, key.size);
    if (!certificate->chain || !certificate->key ||
        gnutls_certificate_allocate_credentials(&credentials) < 0)
        return refuse_out_of_memory(error);
    certificate->credentials = credentials;
    gnutls_datum_t chain_text = datum_of(certificate->chain), key_text = datum_of(certificate->key);
    int status = gnutls_certificate_set_x509_key_mem(credentials, &chain_text, &key_text,
                                                     GNUTLS_X509_FMT_PEM);
    if (status < 0)
        return fail(error, INTERNAL_ERROR,
                    "--tls-cert and --tls-key must be a matching pair of PEM files: %s",
                    gnutls_strerror(status));
    return true;
}

bool tls_replace(struct tls *tls, struct bytes chain, struct bytes key, struct error *error)
{
    struct certificate *certificate = calloc(1, sizeof *certificate);
    if (!certificate)
        return refuse_out_of_memory(error);
    certificate->references = 1;
    if (!fill(certificate, chain, key, error)) {
        certificate_free(certificate);
        return false;
    }
    pthread_mutex_lock(&tls->lock);
    struct certificate *old = tls->current;
    tls->current = certificate;
    pthread_mutex_unlock(&tls->lock);
    certificate_release(old);
    return true;
}

struct certificate *tls_secure(struct tls *tls, struct MHD_Connection *http)
{
    pthread_mutex_lock(&tls->lock);
    struct certificate *certificate = tls->current;
    certificate->references++;
    pthread_mutex_unlock(&tls->lock);
    gnutls_credentials_set(
        MHD_get_connection_info(http, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
        GNUTLS_CRD_CERTIFICATE, certificate->credentials);
    return certificate;
}

void certificate_release(struct certificate *certificate)
{
    if (certificate && !--certificate->references)
        certificate_free(certificate);
}
