"""The pretrained transformer encoder, its files and its cached vectors."""
