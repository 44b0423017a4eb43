"""The name by which `lda` imports the reader of documents."""

from zoo.readers.documents.reader import CorpusReader as TopicCorpusReader

__all__ = ["TopicCorpusReader"]
