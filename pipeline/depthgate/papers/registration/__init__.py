"""Stage one: find the face and align it to the average face."""
