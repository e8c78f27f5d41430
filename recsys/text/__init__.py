"""Text segmentation, topics, word vectors and the pretrained encoder."""
