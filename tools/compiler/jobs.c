/* Threads take jobs from the head of the list, and keep the lock while they start them. */
#include "tools/compiler/jobs.h"

#include <pthread.h>

/* The front end and the passes recurse, and a thread's default stack varies from system to system. */
enum { MOST_THREADS = 64, STACK_BYTES = 64 << 20 };

typedef struct {
    pthread_mutex_t lock;
    const job *jobs;
    uint32_t next;
    uint32_t end; /* the count, or the first job that failed */
    const char *failure;
} job_queue;

static void *work(void *argument)
{
    job_queue *queue = argument;
    pthread_mutex_lock(&queue->lock);
    while (queue->next < queue->end) {
        uint32_t index = queue->next++;
        job taken = queue->jobs[index];
        const char *failure = taken.start(taken.data);
        if (!failure) {
            pthread_mutex_unlock(&queue->lock);
            failure = taken.finish(taken.data);
            pthread_mutex_lock(&queue->lock);
        }
        if (failure && index < queue->end) {
            queue->end = index;
            queue->failure = failure;
        }
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

const char *run_jobs(const job *jobs, uint32_t count, uint32_t threads)
{
    job_queue queue = { .lock = PTHREAD_MUTEX_INITIALIZER, .jobs = jobs, .end = count };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t workers[MOST_THREADS];
    uint32_t started = 0;
    while (started < threads && started < count && started < MOST_THREADS &&
           pthread_create(&workers[started], &attributes, work, &queue) == 0)
        started++;
    pthread_attr_destroy(&attributes);
    if (started == 0)
        work(&queue);
    while (started > 0)
        pthread_join(workers[--started], NULL);
    return queue.failure;
}
