/* Reads tokenizer.model, SentencePiece's own file. */
#pragma once

#include "api/model/gguf/vocabulary.h"

/* Fills a vocabulary that has no kind yet. A vocabulary of pieces gets only the file's scores, and
 * only if the file has all its pieces. */
bool read_sentencepiece(struct vocabulary *, struct description *);
