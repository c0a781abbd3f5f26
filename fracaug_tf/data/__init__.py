"""Audio files, corpora, splits, banks, shards and tf.data pipelines."""
