local function one_less(text)
    return (string.gsub(text, "%d+$", function(count) return tostring(math.floor(count - 1)) end))
end

local changes = {
    nodes = function(job)
        job.num_tasks, job.min_nodes, job.max_nodes = 1, 1, 1
        job.min_cpus = job.cpus_per_task
    end,
    cpus = function(job)
        job.cpus_per_task = job.cpus_per_task - 1
        job.pn_min_cpus, job.min_cpus = job.cpus_per_task, job.cpus_per_task * job.num_tasks
        if job.tres_per_task then job.tres_per_task = one_less(job.tres_per_task) end
    end,
    gpus = function(job) job.tres_per_node = one_less(job.tres_per_node) end,
    memory = function(job) job.min_mem_per_node = job.min_mem_per_node - 100 end,
    ["more-memory"] = function(job) job.min_mem_per_node = job.min_mem_per_node + 100 end,
    cap = function(job) job.min_mem_per_node = 100 end,
    time = function(job) job.time_limit = job.time_limit - 5 end,
    exclusive = function(job) job.shared = slurm.NO_VAL16 end,
    partition = function(job) job.partition = "other" end,
    qos = function(job) job.qos = "long" end,
}

function slurm_job_submit(job, partitions, uid)
    local change = changes[job.comment or ""]
    if change then change(job) end
    return slurm.SUCCESS
end

function slurm_job_modify(job, old, partitions, uid) return slurm.SUCCESS end
