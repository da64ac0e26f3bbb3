"""Page sections: generators of blocks, which the notebooks display in order."""
