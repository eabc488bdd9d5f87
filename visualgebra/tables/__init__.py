"""Files of rows and columns, whatever they hold: labels, ids or embeddings."""
