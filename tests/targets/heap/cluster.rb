# A master whose three workers leak when told to. Each line of input is a method and its arguments.
SEEN = []

def remember(number)
  SEEN << "request #{number}" # @store
end

def serve(requests, answers)
  while (line = requests.gets)
    Integer(line).times { |number| remember(number) }
    answers.puts 'done'
  end
end

$workers = {}
3.times do
  requests, to_worker = IO.pipe
  from_worker, answers = IO.pipe
  pid = fork do
    [to_worker, *$workers.values.flatten].each(&:close)
    serve(requests, answers)
  end
  $workers[pid] = [to_worker, from_worker]
end

def workers
  $workers.keys.join(' ')
end

def leak(count)
  $workers.each_value { |to_worker, from_worker| to_worker.puts(count) || from_worker.gets }
  'leaked'
end

def kill_worker(pid)
  Process.kill(:KILL, Integer(pid))
  $workers.delete(Process.wait(Integer(pid)))
  'killed'
end

$stdout.sync = true
leak(0)
puts 'ready'
while (line = $stdin.gets)
  puts send(*line.split)
end
