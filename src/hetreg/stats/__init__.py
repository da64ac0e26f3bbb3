"""Statistical functions on arrays that several packages share."""
