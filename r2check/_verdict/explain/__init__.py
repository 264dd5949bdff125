"""Put a judgement into words and pictures. All of the verdict's prose is here, and none decides."""
