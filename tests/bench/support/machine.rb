# frozen_string_literal: true

require 'fiddle'

module Bench
  # What the kernel says about this machine and its processes.
  module Machine
    CPUS = File.read('/proc/self/status')[/^Cpus_allowed_list:\s*(\S+)/, 1]
               .split(',').flat_map { |span| Range.new(*span.split('-').map(&:to_i).minmax).to_a }
    # Targets get the last CPU to themselves. The driver, memprof and its keeper share the others.
    ROLES = { target: CPUS.last(1), tools: CPUS.first([CPUS.size - 1, 1].max), any: CPUS }.freeze

    module_function

    def description
      processor = File.read('/proc/cpuinfo')[/^model name\s*: (.*)/, 1]
      gibibytes = File.read('/proc/meminfo')[/^MemTotal:\s*(\d+)/, 1].to_f / (1024**2)
      system = File.read('/etc/os-release')[/^PRETTY_NAME="?([^"\n]*)/, 1]
      "#{processor}, #{CPUS.size} CPUs, #{gibibytes.round} GiB; #{system}, " \
        "Linux #{File.read('/proc/sys/kernel/osrelease').strip}. " \
        "Load average at the start: #{File.read('/proc/loadavg').split.first}."
    end

    # The words to put before a command to run it on a role's CPUs.
    def on_cpus(role)
      ['taskset', '--cpu-list', ROLES.fetch(role).join(',')]
    end

    def pin(pid, role)
      Command.run('taskset', '--all-tasks', '--cpu-list', '--pid', ROLES.fetch(role).join(','), pid)
    end

    # Linux heeds this from 6.12 on. Threads that start later inherit it.
    def set_time_slice(pid, seconds)
      sched_setattr = 314
      call = Fiddle::Function.new(Fiddle::Handle::DEFAULT['syscall'], [Fiddle::TYPE_LONG] * 4, Fiddle::TYPE_LONG)
      attributes = [48, 0, 0, 0, 0, (seconds * 1e9).round, 0, 0].pack('LLQlLQQQ')
      Dir.children("/proc/#{pid}/task").each do |thread|
        call.call(sched_setattr, Integer(thread), Fiddle::Pointer[attributes].to_i, 0)
      end
    end

    def newest_ruby_with_yjit
      prefixes = Dir[File.join(ENV.fetch('MEMPROF_CACHE'), 'rubies/conda-*')]
      rubies = prefixes.sort_by { |prefix| prefix[/[\d.]+\z/].split('.').map(&:to_i) }
                       .map { |prefix| File.join(prefix, 'bin/ruby') }
      rubies.reverse.find do |ruby|
        system(ruby, '--yjit', '-e', 'exit RubyVM::YJIT.enabled?', err: File::NULL)
      end
    end

    def now
      Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end

    def running?(pid)
      !File.read("/proc/#{pid}/status").match?(/^State:\s*[ZX]/)
    rescue Errno::ENOENT, Errno::ESRCH
      false
    end

    # A process's CPU time to the nanosecond, ended threads included. The clock's id is the one that
    # clock_getcpuclockid(3) would give.
    def cpu_seconds(pid)
      Process.clock_gettime((~pid << 3) | 2)
    end

    # A size in /proc/PID/status, such as VmRSS.
    def status_bytes(pid, field)
      Integer(File.read("/proc/#{pid}/status")[/^#{field}:\s*(\d+) kB/, 1]) * 1024
    end
  end
end
