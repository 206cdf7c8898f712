require_relative '../support/native'

# An allocator that maps cannot read, or whose figures need care, is named.
class MapsAllocatorsTest < IntegrationTestCase
  include Native

  LIBRARIES = '/usr/lib/x86_64-linux-gnu'.freeze

  def assert_unreadable(name, target)
    result = maps(target)
    assert_nil result['malloc']
    assert_match(/\Amemprof cannot read the malloc of #{name} \(\/.*it knows glibc 2\.23 to/, result['warnings'].join)
  end

  def start_with(library) = start_driver(env: { 'LD_PRELOAD' => library })

  # A copy of a library that claims to be another version.
  def relabelled(path, version, claimed)
    bytes = File.binread(path)
    assert bytes.sub!(version, claimed)
    File.join(folder, File.basename(path)).tap { File.binwrite(_1, bytes, perm: 0o755) }
  end

  on_rubies :musl, Rubies::OTHER_BUILDS.select { _1.name == 'musl' } do |ruby|
    assert_unreadable 'musl', start_driver(ruby)
  end

  def test_tcmalloc_and_mimalloc
    { 'tcmalloc' => 'libtcmalloc_minimal.so.4', 'mimalloc' => 'libmimalloc.so' }.each do |name, file|
      assert_unreadable name, start_with(File.join(LIBRARIES, file))
    end
  end

  def test_objects_contents_in_such_a_malloc_are_not_taken_for_foreign_memory
    target = start_with("#{LIBRARIES}/libmimalloc.so")
    target.ask('$kept = Array.new(2000) { "x" * 10_000 }; nil')
    assert_includes memprof!('maps', target.pid).err, "Next: `memprof leaks #{target.pid}`"
  end

  def test_another_version_of_jemalloc
    assert_unreadable 'jemalloc 3\.6\.0', start_with(relabelled(JEMALLOC, /5\.\d\.\d(?=-\d+-g\h{40})/, '3.6.0'))
  end

  def test_a_newer_glibc_is_read_with_a_warning
    result = maps(start_with(relabelled("#{LIBRARIES}/libc.so.6", /(?<=release version )2\.\d\d/, '2.99')))
    assert_equal ['glibc', true], result['malloc'].values_at('allocator', 'approximate')
    assert_match(/\Aglibc 2\.99 is newer than memprof knows/, result['warnings'].join)
  end

  on_rubies :large_blocks_in_the_tcache, Rubies::OTHER_RELEASES do |ruby|
    target = start_driver(ruby, env: { 'GLIBC_TUNABLES' => 'glibc.malloc.tcache_max=4000000' })
    target.ask('require "etc"; GC.disable')
    is_cached = target.ask('Etc.confstr(Etc::CS_GNU_LIBC_VERSION)')[/2\.(\d+)/, 1].to_i >= 42
    cached = -> { maps(target)['warnings'].to_a.join[/\A([\d.]+) MiB of what malloc has in use is large blocks/, 1].to_f }
    before = cached.call
    target.ask('$free = -> { [1, 2, 3].each { |size| Leaky.churn(1, size * MEGABYTE) } }; $free.call')
    target.ask('thread = Thread.new { $free.call; sleep }; Thread.pass until thread.stop?')
    assert_in_delta is_cached ? 12 : 0, cached.call - before, 1
    assert_in_delta value(target, 'Leaky.malloc_in_use'), maps(target)['malloc']['in_use_bytes'], 65_536
  end
end
