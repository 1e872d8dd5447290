"""Reading, cropping and writing photos and masks."""
