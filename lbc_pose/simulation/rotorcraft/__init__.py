"""A multirotor that lands on a ship under way. The `earth` frame is east, north, up, from the calm sea."""
