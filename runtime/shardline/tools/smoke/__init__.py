"""`shardline smoke`: the whole path, once, in a deployed account. Two of these modules run on nodes."""
