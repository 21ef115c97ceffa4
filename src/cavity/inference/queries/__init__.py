"""Many questions to one model: targets, joints and rows of evidence."""
