"""The back end that keeps everything in this process's memory. It opens no port, and its draws are seeded."""
